"""Learners for regression: a whole network, or gated features under a ridge head."""

import numpy as np
import tensorflow as tf

from mbtool.episode import Examples, InputFormat
from mbtool.nets.adapted_mlp import weight_names
from mbtool.nets.learner import Learner, Nll, Task
from mbtool.nets.mlp import Mlp
from mbtool.nets.weights import Variables, Weights
from mbtool.settings.recipe import Regressor

# Added to the noise's variance, so that the Cholesky factors exist for noiseless data.
LEAST_RIDGE = 1e-4
FIRST_LAYER_SHARPNESS = 2.0
# It scales a generator's small initial samples up to about the posterior's spread.
OFFSET_GAIN = 3.0


def build_regressor(settings: Regressor, inputs: InputFormat, variables: Variables) -> Learner:
    regressor = RidgeRegressor if settings.head == "ridge" else WholeRegressor
    return regressor(settings, inputs, variables)


class MlpLearner(Learner):
    def __init__(self, settings: Regressor, inputs: InputFormat) -> None:
        scales = inputs.scales if settings.standardise else None
        self.means = np.array(scales.means) if scales else np.zeros(inputs.channels + 1)
        self.deviations = np.array(scales.deviations) if scales else np.ones(inputs.channels + 1)

    def encode(self, weights: Weights, inputs: tf.Tensor) -> tf.Tensor:
        return (inputs - self.means[:-1]) / self.deviations[:-1]


class WholeRegressor(MlpLearner):
    """Every weight is adapted."""

    def __init__(self, settings: Regressor, inputs: InputFormat, variables: Variables) -> None:
        super().__init__(settings, inputs)
        sizes = [inputs.channels, *settings.widths, 1]
        self.mlp = Mlp("net", sizes, settings.activation, variables, last_gain=0.3)
        # With zero biases, every unit would bend at the same point.
        variables.randomise(f"{self.mlp.layers[0]}/bias")
        adapted = variables.named(weight_names(self.mlp.layers))
        self.shapes = {name: tuple(each.shape) for name, each in adapted.items()}
        self.body = frozenset(self.shapes)

    def begin(self, weights: Weights, support: Examples) -> Task:
        encoded = Examples(self.encode(weights, support.inputs), support.targets)
        return Task(encoded, context={}, initial={name: weights[name] for name in self.shapes})

    def embed(self, weights: Weights, encoded: tf.Tensor) -> tf.Tensor:
        return self.mlp.hidden(weights, encoded)

    def outputs(self, weights: Weights, encoded: tf.Tensor) -> tf.Tensor:
        return self.mlp(weights, encoded)


class RidgeRegressor(MlpLearner):
    """y = (features(x) * gates(context)) . head, with a Gaussian head that is solved exactly.

    Gradient steps are poor at a linear fit through a few points. So with F the support's gated
    features, the inner loop only moves the context, down -log N(y; 0, F F' + noise^2 I). The head
    is then its posterior mean, plus an offset in units of its posterior spread: a method that
    samples the offset gets a band that widens wherever the support set leaves the head free.
    """

    def __init__(self, settings: Regressor, inputs: InputFormat, variables: Variables) -> None:
        super().__init__(settings, inputs)
        width = settings.widths[-1]
        self.mlp = Mlp("net", [inputs.channels, *settings.widths], settings.activation, variables)
        for part in ("kernel", "bias"):
            variables.randomise(f"{self.mlp.layers[0]}/{part}", FIRST_LAYER_SHARPNESS)
        variables.add_kernel("head/gating", (settings.context, width))
        self.given_noise = settings.noise / self.deviations[-1]
        self.shapes = {"head/context": (1, settings.context), "head/offset": (width, 1)}
        for name, shape in self.shapes.items():
            variables.add(name, np.zeros(shape))

    def begin(self, weights: Weights, support: Examples) -> Task:
        targets = (support.targets - self.means[-1]) / self.deviations[-1]
        encoded = Examples(self.encode(weights, support.inputs), targets)
        noise = self.given_noise or tf.exp(weights["likelihood/log_noise"])
        ridge = tf.cast(LEAST_RIDGE + noise**2, targets.dtype)
        context = {"head/gating": weights["head/gating"], "head/ridge": ridge}
        return Task(encoded, context, initial={name: weights[name] for name in self.shapes})

    def support_losses(self, weights: Weights, task: Task, nll: Nll) -> tf.Tensor:
        """Each point's NLL given those before it, less a constant."""
        features, targets = self.embed(weights, task.support.inputs), task.support.targets
        noise = task.context["head/ridge"] * tf.eye(tf.size(targets), dtype=features.dtype)
        root = tf.linalg.cholesky(tf.matmul(features, features, transpose_b=True) + noise)
        column = targets[:, None] + tf.zeros_like(root[..., :1])  # one for each sample
        surprises = tf.linalg.triangular_solve(root, column)[..., 0]
        return surprises**2 / 2 + tf.math.log(tf.linalg.diag_part(root))

    def finish(self, adapted: Weights, task: Task) -> Weights:
        features = self.embed(task.context | adapted, task.support.inputs)
        ridge, identity = (
            task.context["head/ridge"],
            tf.eye(features.shape[-1], dtype=features.dtype),
        )
        # A GPU rounds the inputs of a matrix product. F'F stays positive semi-definite only if both
        # are rounded alike, and F'y must use that same rounded F. So both are divided by the ridge
        # after the product, and not before.
        root = tf.linalg.cholesky(
            identity + tf.matmul(features, features, transpose_a=True) / ridge
        )
        column = task.support.targets[:, None] + tf.zeros_like(features[..., :1])
        pull = tf.matmul(features, column, transpose_a=True) / ridge
        whitened = tf.linalg.triangular_solve(root, pull) + OFFSET_GAIN * adapted["head/offset"]
        return adapted | {"head/kernel": tf.linalg.triangular_solve(root, whitened, adjoint=True)}

    def encode(self, weights: Weights, inputs: tf.Tensor) -> tf.Tensor:
        return self.mlp(weights, super().encode(weights, inputs))

    def embed(self, weights: Weights, encoded: tf.Tensor) -> tf.Tensor:
        gates = tf.sigmoid(tf.tensordot(weights["head/context"], weights["head/gating"], 1))
        return encoded * gates

    def outputs(self, weights: Weights, encoded: tf.Tensor) -> tf.Tensor:
        return self.embed(weights, encoded) @ weights["head/kernel"]
