"""Optimisers, and the schedule of their learning rate."""

import math

import keras
import tensorflow as tf

from mbtool.methods.base.contract import Group
from mbtool.settings.recipe import Optimiser

RISING_SHARE = 0.04
FALLING_SHARE = 0.7
ADAM_STEP_RMS = 0.2  # the typical size of Adam's update to a weight, in learning rates


def build_optimiser(group: Group) -> keras.optimizers.Optimizer:
    settings = group.optimiser
    optimiser = (ConvolutionMuon if settings.orthogonalise else keras.optimizers.Adam)(
        settings.learning_rate,
        beta_2=settings.beta_2,
        weight_decay=settings.weight_decay or None,
        global_clipnorm=settings.clip_norm or None,
    )
    optimiser.exclude_from_weight_decay(
        [each for name, each in group.variables.items() if not name.endswith("/kernel")]
    )
    optimiser.build(list(group.variables.values()))
    return optimiser


def learning_rate(settings: Optimiser, progress: tf.Tensor) -> tf.Tensor:
    """Constant, or a trapezium: a quick rise, a plateau, and a long fall to zero."""
    if not settings.anneal:
        return settings.learning_rate * tf.ones_like(progress)
    rising, falling = 0.05 + progress / RISING_SHARE, (1 - progress) / FALLING_SHARE
    return settings.learning_rate * tf.minimum(tf.minimum(rising, falling), 1)


class ConvolutionMuon(keras.optimizers.Adam):
    """Uses Muon (Jordan et al. 2024) for convolution kernels, and Adam for all other weights.

    Keras's own Muon leaves convolution kernels out.
    """

    def update_step(
        self, gradient: tf.Tensor, variable: keras.Variable, learning_rate: tf.Tensor
    ) -> None:
        if len(variable.shape) < 4:
            super().update_step(gradient, variable, learning_rate)
            return
        momentum = self._momentums[self._get_variable_index(variable)]
        self.assign(momentum, self.beta_1 * momentum + gradient)
        matrix = tf.reshape(gradient + self.beta_1 * momentum, [-1, variable.shape[-1]])
        size = tf.cast(learning_rate, matrix.dtype) * ADAM_STEP_RMS * math.sqrt(max(matrix.shape))
        self.assign_sub(variable, size * tf.reshape(orthogonalised(matrix), variable.shape))


def orthogonalised(matrix: tf.Tensor) -> tf.Tensor:
    """The same singular vectors, with singular values near 1, by Newton-Schulz steps."""
    matrix /= tf.norm(matrix) + 1e-12
    for _ in range(5):
        gram = tf.matmul(matrix, matrix, transpose_a=True)
        matrix = 3.4445 * matrix + matrix @ (2.0315 * gram @ gram - 4.775 * gram)
    return matrix
