"""Convolution and max-pooling of [examples, size, size, channels], with "SAME" padding."""

import math

import tensorflow as tf

from mbtool.nets.maps import ComputedMaps, Maps
from mbtool.nets.target import is_compiling
from mbtool.settings.recipe import Block


def convolve_and_pool(maps: tf.Tensor, kernel: tf.Tensor, block: Block) -> Maps:
    # Pooling first leaves a quarter as much to normalise.
    return ComputedMaps(max_pool(convolve(maps, kernel, block.stride), block.pool))


def convolve(maps: tf.Tensor, kernel: tf.Tensor, stride: int = 1) -> tf.Tensor:
    if is_compiling():  # then tasks or samples with kernels of their own make one batch
        return _as_product(maps, kernel, stride)
    return tf.nn.conv2d(maps, kernel, stride, "SAME")


def max_pool(maps: tf.Tensor, size: int) -> tf.Tensor:
    if size == 1:
        return maps
    if not is_compiling():
        return tf.nn.max_pool2d(maps, size, size, "SAME")
    # Under XLA, the second-order gradient of max_pool2d is silently wrong.
    _, side, _, channels = maps.shape
    cells = math.ceil(side / size)
    padded = _padded(maps, cells * size, maps.dtype.min)
    return tf.reduce_max(tf.reshape(padded, [-1, cells, size, cells, size, channels]), [2, 4])


def _as_product(maps: tf.Tensor, kernel: tf.Tensor, stride: int) -> tf.Tensor:
    width, side = kernel.shape[0], math.ceil(maps.shape[1] / stride)
    span = (side - 1) * stride + 1
    padded = _padded(maps, span + width - 1, 0)
    patches = [
        padded[:, row : row + span : stride, column : column + span : stride]
        for row in range(width)
        for column in range(width)
    ]
    return tf.tensordot(tf.concat(patches, -1), tf.reshape(kernel, [-1, kernel.shape[-1]]), 1)


def _padded(maps: tf.Tensor, side: int, value: float) -> tf.Tensor:
    extra = max(side - maps.shape[1], 0)
    margins = [extra // 2, extra - extra // 2]
    return tf.pad(maps, [[0, 0], margins, margins, [0, 0]], constant_values=value)
