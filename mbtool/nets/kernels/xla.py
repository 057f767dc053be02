"""The operations under XLA, which needs every shape fixed and lacks or miscomputes a few.

A support set is padded to a fixed size, with copies of its own images under the label PADDING.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from mbtool.episode import Examples
from mbtool.nets.kernels.maps import ComputedMaps, Maps, Pair
from mbtool.nets.kernels.portable import PortableKernels

PADDING = -1  # Its one-hot row is all zeros, so padding adds to no class's sum and to no loss.
MANTISSA = 1 << 23
RANDOM_ALGORITHM = "philox"  # by default, XLA picks another algorithm than a plain graph


class XlaKernels(PortableKernels):
    def __init__(self, ways: int) -> None:
        """XLA cannot read the number of ways from the labels."""
        self._ways = ways

    def convolve(self, maps: tf.Tensor, kernel: tf.Tensor, stride: int = 1) -> tf.Tensor:
        """Convolve by a matrix product, so that tasks or samples with their own kernels batch."""
        width, side = kernel.shape[0], math.ceil(maps.shape[1] / stride)
        span = (side - 1) * stride + 1
        padded = _padded(maps, span + width - 1, 0)
        patches = [
            padded[:, row : row + span : stride, column : column + span : stride]
            for row in range(width)
            for column in range(width)
        ]
        return tf.tensordot(tf.concat(patches, -1), tf.reshape(kernel, [-1, kernel.shape[-1]]), 1)

    def max_pool(self, maps: tf.Tensor, size: int) -> tf.Tensor:
        """Pool by reshaping, since XLA silently gets max_pool2d's second-order gradient wrong."""
        if size == 1:
            return maps
        _, side, _, channels = maps.shape
        cells = math.ceil(side / size)
        padded = _padded(maps, cells * size, maps.dtype.min)
        return tf.reduce_max(tf.reshape(padded, [-1, cells, size, cells, size, channels]), [2, 4])

    def as_maps(self, values: tf.Tensor) -> Maps:
        return _MapsWithPadding(values)

    def crop(self, images: tf.Tensor, boxes: tf.Tensor, size: int) -> tf.Tensor:
        """Crop with one interpolation matrix for each axis, since XLA lacks crop_and_resize."""
        side, start, end = images.shape[1], boxes[:, :2, None], boxes[:, 2:, None]
        sources = (side - 1) * (start + np.linspace(0, 1, size) * (end - start))
        shares = tf.nn.relu(1 - tf.abs(sources[..., None] - np.arange(side)))
        down, across = tf.unstack(shares, axis=1)
        return tf.einsum("njw,niwc->nijc", across, tf.einsum("nih,nhwc->niwc", down, images))

    def ways(self, labels: tf.Tensor) -> int:
        return self._ways

    def keep(self, examples: Examples, kept: tf.Tensor) -> Examples:
        return Examples(examples.inputs, tf.where(kept, examples.targets, PADDING))

    def map(self, function: Callable[[Any], Any], stacked: Any) -> Any:
        return tf.vectorized_map(function, stacked)

    def uniform(self, shape: Sequence[Any], seed: tf.Tensor) -> tf.Tensor:
        """Turn random bits into floats as a plain graph does, since XLA's own floats differ."""
        bits = tf.random.stateless_uniform(shape, seed, None, None, tf.uint32, alg=RANDOM_ALGORITHM)
        return tf.cast(tf.bitwise.bitwise_and(bits, MANTISSA - 1), keras.config.floatx()) / MANTISSA

    def normal(self, shape: Sequence[Any], seed: tf.Tensor) -> tf.Tensor:
        size = tf.reduce_prod(tf.cast(shape, tf.int32))
        first, second = tf.unstack(self.uniform([(size + 1) // 2, 2], seed), 2, axis=1)
        radius, angle = tf.sqrt(-2 * tf.math.log(tf.maximum(first, 1e-7))), 2 * math.pi * second
        pairs = tf.stack([radius * tf.sin(angle), radius * tf.cos(angle)], axis=1)  # Box-Muller
        return tf.reshape(tf.reshape(pairs, [-1])[:size], shape)


class _MapsWithPadding(ComputedMaps):
    def powers(self, labels: tf.Tensor | None) -> Pair:
        if labels is None:
            return super().powers(labels)
        values = self.values
        present = tf.cast(labels != PADDING, values.dtype)
        shares = present[:, None] / tf.reduce_sum(present)
        mean, square = (tf.reduce_mean(each, [1, 2]) for each in (values, values * values))
        return tf.reduce_sum(shares * mean, 0), tf.reduce_sum(shares * square, 0)


def _padded(maps: tf.Tensor, side: int, value: float) -> tf.Tensor:
    extra = max(side - maps.shape[1], 0)
    margins = [extra // 2, extra - extra // 2]
    return tf.pad(maps, [[0, 0], margins, margins, [0, 0]], constant_values=value)
