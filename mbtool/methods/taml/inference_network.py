"""Bayesian TAML's inference network: q(gamma, omega, z | D) of equation 6."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp

from mbtool.episode import InputFormat
from mbtool.methods.taml.set_encoder import PixelReader, SetOfSets, SimilarityReader
from mbtool.nets.weights import Variables, Weights, dense
from mbtool.settings.recipe import TamlSettings

HIDDEN_WIDTH = 64
FIRST_GAMMA = 0.6  # inside [0, 1], where clipping has a gradient
FIRST_SPREAD = -2.0  # its softplus is a standard deviation of 0.13
PRIOR_SPREAD = math.log(math.e - 1)  # its softplus is a standard deviation of 1
LINKS = {
    "clip": lambda gamma: tf.clip_by_value(gamma, 0, 1),
    "sigmoid": tf.sigmoid,
    "softplus": tf.nn.softplus,
    # With a mean of 1, omega only shares the step out, and leaves its length to gamma.
    "softmax": lambda omega: tf.exp(omega - tfp.math.reduce_logmeanexp(omega)),
    "shares": tf.nn.softmax,
}


class Latents(NamedTuple):
    """phi, before its link functions: as tensors, or as distributions over them."""

    gamma: Any  # [1]
    omega: Any  # [ways]
    z: Any  # [the sizes of `InferenceNetwork.z_shapes`, added up]


class Balance(NamedTuple):
    step_decay: tf.Tensor  # f(gamma)
    class_weights: tf.Tensor  # g(omega)
    init_scales: Weights  # g(z), for the kernels


class InferenceNetwork:
    def __init__(
        self,
        settings: TamlSettings,
        inputs: InputFormat,
        adapted_shapes: Mapping[str, tuple[int, ...]],
        variables: Variables,
    ) -> None:
        self.settings = settings
        # Only kernels get a z, because noise on the normalisation's scale and shift ruins the
        # samples.
        self.z_shapes = {
            name: {"weight": shape, "channel": shape[-1:], "layer": ()}[settings.init_scale_per]
            for name, shape in adapted_shapes.items()
            if name.endswith("/kernel")
        }
        spread = PRIOR_SPREAD if settings.z_starts_at_prior else FIRST_SPREAD
        spreads = dict.fromkeys(self.z_shapes, spread)
        # The head's z starts narrow, since noise as wide as the prior would swamp the logits.
        if settings.z_scales_logits:
            self.z_shapes["head/kernel"], spreads["head/kernel"] = (), FIRST_SPREAD
        self.z_sizes = [math.prod(shape) for shape in self.z_shapes.values()]
        self.first_z_spreads = np.repeat(list(spreads.values()), self.z_sizes)
        self.reads_pixels = settings.encoder == "pixels"
        reader = (
            PixelReader(inputs, settings.average_pools, variables)
            if self.reads_pixels
            else SimilarityReader(variables)
        )
        self.encoder = SetOfSets(reader, settings, variables)
        for name, width, size in (
            ("gamma", self.encoder.task_width, 1),
            ("omega", self.encoder.class_width + self.encoder.task_width, 1),
            ("z", self.encoder.task_width, sum(self.z_sizes)),
        ):
            variables.add_dense(f"posterior/{name}/hidden", width, HIDDEN_WIDTH)
            variables.add_dense(f"posterior/{name}/out", HIDDEN_WIDTH, 2 * size, gain=0.05)
            if settings.count_pace:
                variables.add(f"posterior/{name}/slope", np.zeros(size))

    def __call__(self, weights: Weights, inputs: tf.Tensor, labels: tf.Tensor) -> Latents:
        class_vectors, task_vector = self.encoder(weights, inputs, labels)

        def by_count(name: str, vectors: tf.Tensor) -> tf.Tensor | float:
            if not self.settings.count_pace:
                return 0.0
            return self.settings.count_pace * weights[f"posterior/{name}/slope"] * vectors[:, -1:]

        # The task vector cannot tell the classes apart, so omega reads each class's own too.
        beside = tf.tile(task_vector, [tf.shape(class_vectors)[0], 1])
        return Latents(
            gamma=_normal(
                weights, "gamma", task_vector, FIRST_GAMMA + by_count("gamma", task_vector)
            ),
            omega=_normal(
                weights,
                "omega",
                tf.concat([class_vectors, beside], axis=1),
                by_count("omega", class_vectors),
            ),
            z=_normal(weights, "z", task_vector, by_count("z", task_vector), self.first_z_spreads),
        )

    def link(self, latents: Latents) -> Balance:
        """Apply the link functions. A variable that `taml.variables` leaves out becomes 1."""
        settings = self.settings
        if settings.deterministic and settings.bound:  # no KL keeps the variables small
            latents = Latents(
                *(settings.bound * tf.tanh(each / settings.bound) for each in latents)
            )
        z = dict(zip(self.z_shapes, tf.split(latents.z, self.z_sizes), strict=True))
        scales = {name: tf.nn.softplus(each) for name, each in z.items()}
        if settings.z_scales_logits:
            scales["head/kernel"] = tf.exp(z["head/kernel"])

        def if_used(variable: str, value: tf.Tensor) -> tf.Tensor:
            return value if variable in settings.variables else tf.ones_like(value)

        return Balance(
            if_used("gamma", LINKS[settings.decay_link](latents.gamma[0])),
            if_used("omega", LINKS[settings.class_weight_link](latents.omega)),
            {n: tf.reshape(if_used("z", scales[n]), shape) for n, shape in self.z_shapes.items()},
        )


def _normal(
    weights: Weights,
    name: str,
    vectors: tf.Tensor,
    offset: tf.Tensor | float = 0.0,
    first_spread: np.ndarray | float = FIRST_SPREAD,
) -> tfp.distributions.Normal:
    """Apply the paper's NN_3, which turns the vectors into a Normal over one variable."""
    hidden = tf.nn.relu(dense(weights, f"posterior/{name}/hidden", vectors))
    mean, spread = tf.split(dense(weights, f"posterior/{name}/out", hidden), 2, axis=1)
    deviation = tf.nn.softplus(spread + first_spread) + 1e-6
    return tfp.distributions.Normal(tf.reshape(mean + offset, [-1]), tf.reshape(deviation, [-1]))
