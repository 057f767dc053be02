"""Resizing within an exported graph, by the same Lanczos filter that `predict` has from Pillow."""

import math

import PIL
import tensorflow as tf

LOBES = 3


def resized(images: tf.Tensor, size: int) -> tf.Tensor:
    """From [images, height, width, channels] bytes, of any height and width, to a square."""
    planes = tf.transpose(tf.cast(images, tf.float32), [0, 3, 1, 2])
    count, channels, height, width = (tf.shape(planes)[axis] for axis in range(4))
    is_tall = _goes_down_first(height, width, size)  # such an image is transposed for the passes
    values = tf.where(is_tall, tf.reshape(_transposed(planes), [-1]), tf.reshape(planes, [-1]))
    sides = tf.where(is_tall, width, height), tf.where(is_tall, height, width)
    first = _along_the_last_axis(tf.reshape(values, [count, channels, *sides]), size)
    second = _along_the_last_axis(_transposed(first), size)
    square = tf.transpose(tf.where(is_tall, second, _transposed(second)), [0, 2, 3, 1])
    return tf.cast(tf.reshape(square, [-1, size, size, images.shape[3]]), tf.uint8)


def _goes_down_first(height: tf.Tensor, width: tf.Tensor, size: int) -> tf.Tensor:
    """Pillow's order of the two passes, which matters since it rounds to bytes after each."""
    if int(PIL.__version__.split(".")[0]) < 13:
        return tf.constant(False)
    return height - size > tf.maximum(2 * (width - size), 0)


def _transposed(planes: tf.Tensor) -> tf.Tensor:
    return tf.transpose(planes, [0, 1, 3, 2])


def _along_the_last_axis(pixels: tf.Tensor, size: int) -> tf.Tensor:
    shape = tf.shape(pixels)
    scale = tf.cast(shape[3], tf.float32) / size
    centres = (tf.range(size, dtype=tf.float32)[:, None] + 0.5) * scale
    offsets = (tf.cast(tf.range(shape[3]), tf.float32) + 0.5 - centres) / tf.maximum(scale, 1.0)
    angles = math.pi * tf.maximum(tf.abs(offsets), 1e-4)
    weights = tf.sin(angles) * tf.sin(angles / LOBES) / (angles * angles)
    weights *= tf.cast(angles < math.pi * LOBES, tf.float32)
    weights /= tf.reduce_sum(weights, axis=1, keepdims=True)
    rows = tf.matmul(tf.reshape(pixels, [-1, shape[3]]), weights, transpose_b=True)
    rounded = tf.clip_by_value(tf.floor(rows + 0.5), 0.0, 255.0)
    return tf.reshape(rounded, [shape[0], shape[1], shape[2], size])
