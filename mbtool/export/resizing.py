"""Resizing within an exported graph, by the same Lanczos filter that `predict` has from Pillow."""

import math

import tensorflow as tf

LOBES = 3


def resized(images: tf.Tensor, size: int) -> tf.Tensor:
    """From [images, height, width, channels] bytes, of any height and width, to a square."""
    pixels, channels = tf.cast(images, tf.float32), images.shape[3]
    # Pillow goes across first, and rounds to bytes after each pass.
    across = _along_the_last_axis(tf.transpose(pixels, [0, 3, 1, 2]), size)
    down = _along_the_last_axis(tf.transpose(across, [0, 1, 3, 2]), size)
    square = tf.reshape(tf.transpose(down, [0, 3, 2, 1]), [-1, size, size, channels])
    return tf.cast(square, tf.uint8)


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
