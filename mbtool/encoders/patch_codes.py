"""An image's patches in two bits a number, so that those of a large folder can be kept.

What is coded is how each patch differs from its image's mean. A code is a row of bytes.
"""

from types import ModuleType
from typing import NamedTuple

import numpy as np

from mbtool.episode import Array
from mbtool.head.arrays import unit

SHIFTS = np.array([0, 2, 4, 6], np.uint8)  # of the four levels in a byte
LEVELS_OF_BYTE = (np.arange(256)[:, None] >> SHIFTS & 3).astype(np.float32)


class Coarse(NamedTuple):
    mean: Array  # [images, 1, width]
    deviation: Array  # [images, 1, width]
    step: Array  # [images, patches, 1]
    levels: Array  # [images, patches, width], from 0 to 3

    def patches(self, ops: ModuleType) -> Array:
        return unit(self.mean + (self.levels - 1.5) * self.step * self.deviation, ops)


def coarsened(patches: Array, ops: ModuleType) -> Coarse:
    """Four levels, one deviation apart, are the best even ones for a Gaussian (Max 1960)."""

    def root_mean_square(values: Array, axis: int) -> Array:
        return ops.sqrt(ops.mean(values * values, axis=axis, keepdims=True) + 1e-10)

    mean = ops.mean(patches, axis=1, keepdims=True)
    centred = patches - mean
    deviation = root_mean_square(centred, 1)
    standard = centred / deviation
    step = root_mean_square(standard, 2)
    return Coarse(mean, deviation, step, ops.clip(ops.floor(standard / step) + 2, 0, 3))


def packed(patches: np.ndarray) -> np.ndarray:
    """From [images, patches, width] to codes, [images, bytes]."""
    *scales, levels = (each.reshape(len(patches), -1) for each in coarsened(patches, np))
    fours = levels.astype(np.uint8).reshape(len(patches), -1, 4)
    in_bytes = np.bitwise_or.reduce([fours[..., n] << shift for n, shift in enumerate(SHIFTS)])
    return np.hstack([np.hstack(scales).astype("<f2").view(np.uint8), in_bytes])


def unpacked(codes: np.ndarray, width: int) -> np.ndarray:
    """The reverse of `packed`, as far as two bits allow."""
    count = (codes.shape[1] - 4 * width) // (2 + width // 4)
    scales, in_bytes = np.split(codes, [4 * width + 2 * count], axis=1)
    numbers = np.ascontiguousarray(scales).view("<f2").astype(np.float32)
    mean, deviation, step = np.split(numbers, [width, 2 * width], axis=1)
    levels = LEVELS_OF_BYTE.take(in_bytes, axis=0).reshape(len(codes), count, width)
    return Coarse(mean[:, None], deviation[:, None], step[..., None], levels).patches(np)
