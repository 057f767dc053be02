"""How a network's outputs score targets. A method is given one, and works with any."""

import math
from typing import Protocol

import keras
import tensorflow as tf
import tensorflow_probability as tfp

from mbtool.episode import InputFormat
from mbtool.nets.weights import Variables
from mbtool.settings.recipe import Recipe, Regressor

FIRST_FITTED_NOISE = 0.15  # in standard deviations of y


class Likelihood(Protocol):
    def nll(self, outputs: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        """[..., examples, outputs] and their targets to [..., examples], in nats."""

    def mixture(
        self, outputs: tf.Tensor, log_weights: tf.Tensor | None = None
    ) -> tfp.distributions.Distribution:
        """[samples, examples, outputs] to the mean of the samples' distributions.

        `log_weights`, if given, is [samples]: the logs of weights that add up to 1.
        """

    def step_scale(self) -> tf.Tensor | float:
        """A factor for inner step sizes, which keeps them stable as the likelihood sharpens."""


class Categorical:
    def nll(self, outputs: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        truth = tf.one_hot(targets, tf.shape(outputs)[-1], dtype=outputs.dtype)
        return -tf.reduce_sum(truth * tf.nn.log_softmax(outputs), axis=-1)

    def mixture(
        self, outputs: tf.Tensor, log_weights: tf.Tensor | None = None
    ) -> tfp.distributions.Distribution:
        each = tf.nn.log_softmax(outputs)
        if log_weights is None:
            return tfp.distributions.Categorical(tfp.math.reduce_logmeanexp(each, axis=0))
        return tfp.distributions.Categorical(
            tf.reduce_logsumexp(each + log_weights[:, None, None], 0)
        )

    def step_scale(self) -> float:
        return 1.0


class Gaussian:
    """The output is the mean. One noise level, given or fitted, serves all tasks."""

    def __init__(self, settings: Regressor, inputs: InputFormat, variables: Variables) -> None:
        scales = inputs.scales if settings.standardise else None
        self.centre, self.unit = (scales.means[-1], scales.deviations[-1]) if scales else (0.0, 1.0)
        self.given_noise, self.variables = settings.noise, variables
        self.scales_steps = not settings.noise and settings.head == "linear"
        if not self.given_noise:
            variables.add("likelihood/log_noise", math.log(FIRST_FITTED_NOISE))

    def noise(self) -> tf.Tensor:
        if self.given_noise:
            return tf.constant(self.given_noise, keras.config.floatx())
        return self.unit * tf.exp(self.variables.read()["likelihood/log_noise"])

    def nll(self, outputs: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        noise = self.noise()
        errors = (targets - self._means(outputs)) / noise
        return errors * errors / 2 + tf.math.log(noise * math.sqrt(2 * math.pi))

    def mixture(
        self, outputs: tf.Tensor, log_weights: tf.Tensor | None = None
    ) -> tfp.distributions.Distribution:
        means = tf.transpose(self._means(outputs))
        logits = tf.zeros_like(means) + (0 if log_weights is None else log_weights)
        return tfp.distributions.MixtureSameFamily(
            tfp.distributions.Categorical(logits), tfp.distributions.Normal(means, self.noise())
        )

    def step_scale(self) -> tf.Tensor | float:
        return (self.noise() / self.unit) ** 2 if self.scales_steps else 1.0

    def _means(self, outputs: tf.Tensor) -> tf.Tensor:
        return self.centre + self.unit * outputs[..., 0]


def likelihood_for(recipe: Recipe, inputs: InputFormat, variables: Variables) -> Likelihood:
    # A regression plug-in with no `regressor` section must bring its own likelihood, and ignores
    # the categorical one.
    if inputs.is_regression and recipe.regressor:
        return Gaussian(recipe.regressor, inputs, variables)
    return Categorical()
