"""Convolution by Winograd's minimal filtering (Lavin and Gray 2016), as plain matrix products.

Along one axis, m outputs of a filter g of 3 taps on a signal x are A'[(G g) * (B' x)], which takes
m + 2 products in place of 3 m. Each product here is one of matrices, over examples and channels.
The whole is only linear maps around a product, so its gradients of any order are just as cheap.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from scipy import linalg

# The polynomials are evaluated at these points. Rounding errors grow with the number of points
# used, to about 1e-5 with all of them.
POINTS = (0, 1, -1, 1 / 2, -1 / 2, 2, -2, -1 / 4)
WIDTH = 3


class Transforms(NamedTuple):
    signal: np.ndarray  # B': [products, inputs]
    taps: np.ndarray  # G: [products, taps]
    result: np.ndarray  # A': [outputs, products]


def convolve(maps: tf.Tensor, kernel: tf.Tensor, stride: int, order: np.ndarray) -> tf.Tensor:
    """[size, size, examples, channels] by a 3 x 3 kernel, with "SAME" padding.

    The result has the rows and columns listed in `order`, and its last two axes merged.
    """
    signal, taps, result = transforms(maps.shape[0], stride)
    inputs, outputs = kernel.shape[2:]
    kernels = tf.constant(np.kron(taps, taps), kernel.dtype) @ tf.reshape(kernel, [WIDTH**2, -1])
    spectra = tf.reshape(_along_both_axes(signal, maps), [len(signal) ** 2, -1, inputs])
    products = spectra @ tf.reshape(kernels, [-1, inputs, outputs])
    return _along_both_axes(result[order], products)


@cache
def transforms(side: int, stride: int) -> Transforms:
    """Build the transforms for a whole padded axis.

    With a stride, the taps split into interleaved groups, and each is a filter of its own.
    """
    outputs = math.ceil(side / stride)
    span = (outputs - 1) * stride + WIDTH
    padded = np.eye(span, side, -(max(span - side, 0) // 2))
    parts = []
    for phase in range(min(stride, WIDTH)):
        taps = np.eye(WIDTH)[phase::stride]
        longest = len(POINTS) + 2 - len(taps) if len(taps) > 1 else 1
        for tile in np.array_split(np.arange(outputs), math.ceil(outputs / longest)):
            part = _toom_cook(len(tile), len(taps))
            window = padded[phase::stride][tile[0] : tile[-1] + len(taps)]
            parts.append(
                (part.signal @ window, part.taps @ taps, (np.eye(outputs)[:, tile] @ part.result).T)
            )
    signal, taps, result = map(np.concatenate, zip(*parts, strict=True))
    return Transforms(signal, taps, result.T)


def _toom_cook(outputs: int, taps: int) -> Transforms:
    """Build the transposed Toom-Cook algorithm, which evaluates at `POINTS` and at infinity."""
    size = outputs + taps - 1

    def evaluation(terms: int) -> np.ndarray:
        return np.vstack([np.vander(POINTS[: size - 1], terms, increasing=True), np.eye(terms)[-1]])

    return Transforms(linalg.inv(evaluation(size)).T, evaluation(taps), evaluation(outputs).T)


def _along_both_axes(matrix: np.ndarray, values: tf.Tensor) -> tf.Tensor:
    rows, columns = matrix.shape
    constant = tf.constant(matrix, values.dtype)
    return constant @ tf.reshape(constant @ tf.reshape(values, [columns, -1]), [rows, columns, -1])
