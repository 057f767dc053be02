"""A block's feature maps before they are normalised. Channels are the last axis."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import tensorflow as tf

Pair = tuple[tf.Tensor, tf.Tensor]


class Maps(Protocol):
    def powers(self, labels: tf.Tensor | None) -> Pair:
        """Each channel's mean and mean square. The labels serve to leave padding out."""

    def affine(self, scale: tf.Tensor, shift: tf.Tensor) -> tf.Tensor:
        """Return maps * scale + shift. On a CPU this beats TensorFlow's fused normalisation."""


class ComputedMaps(NamedTuple):
    values: tf.Tensor

    def powers(self, labels: tf.Tensor | None) -> Pair:
        pixels = tf.reshape(self.values, [-1, self.values.shape[-1]])
        count, (total, squares) = tf.cast(tf.shape(pixels)[0], pixels.dtype), _sums(pixels)
        return total / count, squares / count

    def affine(self, scale: tf.Tensor, shift: tf.Tensor) -> tf.Tensor:
        return tf.nn.bias_add(self.values * scale, shift)


class LinearMaps(NamedTuple):
    """Maps that are held as the two factors of patches^T kernel, and multiplied only in `affine`.

    Their moments follow from those of the patches, which hold fewer numbers.
    """

    patches: tf.Tensor  # [taps, pixels]
    kernel: tf.Tensor  # [taps, channels]
    shape: list[int]

    def powers(self, labels: tf.Tensor | None) -> Pair:
        count = tf.cast(tf.shape(self.patches)[1], self.patches.dtype)
        mean = tf.reduce_sum(self.patches, axis=1, keepdims=True) / count
        second = tf.matmul(self.patches, self.patches, transpose_b=True) / count
        return (
            tf.reduce_sum(self.kernel * mean, axis=0),
            tf.reduce_sum(self.kernel * (second @ self.kernel), axis=0),
        )

    def affine(self, scale: tf.Tensor, shift: tf.Tensor) -> tf.Tensor:
        product = tf.matmul(self.patches, self.kernel * scale, transpose_a=True)
        return tf.nn.bias_add(tf.reshape(product, self.shape), shift)


@tf.custom_gradient
def _sums(pixels: tf.Tensor) -> tuple[Pair, Callable[..., tf.Tensor]]:
    """Sum the values and their squares. This gradient passes over the pixels twice, not 6 times."""
    return (
        (tf.reduce_sum(pixels, axis=0), tf.reduce_sum(pixels * pixels, axis=0)),
        lambda of_total, of_squares: tf.nn.bias_add(pixels * (2 * of_squares), of_total),
    )
