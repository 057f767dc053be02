"""Warps and filters on batches of square images, [images, size, size, channels]."""

from collections.abc import Callable
from functools import cache

import numpy as np
import tensorflow as tf
from scipy import ndimage

KNOTS = 4  # along each side of the elastic grid


def warp_scales(linear: float, shift: float, elastic: float) -> np.ndarray:
    """A scale for each of a warp's coefficients, in half-widths of the image."""
    return np.repeat([linear, shift, elastic], [2, 1, KNOTS**2])


def warp(images: tf.Tensor, coefficients: tf.Tensor) -> tf.Tensor:
    """Move the pixels by [images, 2 axes, coefficients]: a linear map, a shift and a smooth field.

    Zero is the identity. Sampling is bilinear, and the edges repeat outwards.
    """
    count, size, channels = tf.shape(images)[0], images.shape[1], images.shape[3]
    basis = tf.constant(_warp_basis(size), images.dtype)
    sources = basis[:2] + tf.tensordot(coefficients, basis, 1)  # [images, 2, pixels]
    sources = tf.clip_by_value((sources + 1) * (size - 1) / 2, 0, size - 1.001)
    corners = tf.floor(sources)
    down, right = tf.unstack((sources - corners)[..., None], axis=1)
    rows, columns = tf.unstack(tf.cast(corners, tf.int32), axis=1)
    top_left = (tf.range(count)[:, None] * size + rows) * size + columns
    pixels = tf.reshape(images, [-1, channels])

    def along_row(left: tf.Tensor) -> tf.Tensor:
        return blend(tf.gather(pixels, left), tf.gather(pixels, left + 1), right)

    warped = blend(along_row(top_left), along_row(top_left + size), down)
    return tf.reshape(warped, [-1, size, size, channels])


def blend(start: tf.Tensor, end: tf.Tensor, amount: tf.Tensor) -> tf.Tensor:
    return start + amount * (end - start)


def dilate(images: tf.Tensor) -> tf.Tensor:
    return _filter_3x3(images, lambda a, b, c: tf.maximum(tf.maximum(a, b), c))


def blur(images: tf.Tensor) -> tf.Tensor:
    return _filter_3x3(images, lambda a, b, c: (a + b + c) / 3)


def _filter_3x3(images: tf.Tensor, combine: Callable[..., tf.Tensor]) -> tf.Tensor:
    # Channels go first, because slicing is slow when the last axis has one element.
    planes = tf.pad(
        tf.transpose(images, [0, 3, 1, 2]), [[0, 0], [0, 0], [1, 1], [1, 1]], "SYMMETRIC"
    )
    planes = combine(planes[:, :, :-2], planes[:, :, 1:-1], planes[:, :, 2:])
    planes = combine(planes[..., :-2], planes[..., 1:-1], planes[..., 2:])
    return tf.transpose(planes, [0, 2, 3, 1])


@cache
def _warp_basis(size: int) -> np.ndarray:
    """[coefficients, pixels]: each pixel's row and column from -1 to 1, a one, and the knots."""
    grid = np.indices((size, size)) * 2 / (size - 1) - 1
    knots = [ndimage.zoom(knot.reshape(KNOTS, KNOTS), size / KNOTS) for knot in np.eye(KNOTS**2)]
    return np.stack([*grid, np.ones((size, size)), *knots]).reshape(-1, size * size)
