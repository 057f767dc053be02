"""Which patches of an image are unusual: those that other images have nothing like.

The other images' patches are called the bank, as in PatchCore (Roth et al. 2022) and AnomalyDINO
(Damm et al. 2025). A patch is judged by its few nearest images, as in MuSc (Li et al. 2024), so
that a bank may hold a defect or two without making that defect look usual.
"""

from types import ModuleType

import numpy as np

from mbtool.episode import Array
from mbtool.head.arrays import softmax, transposed, unit

NEAREST_IMAGES = 3
TOP_SHARE = 0.04  # of an image's patches, which decide the whole image's anomaly score
# Each makes one block of features. The first pools over a region, and the last over a patch or two.
FOCUSES = np.array([1.5, 2.3, 3.5, 5.5], np.float32)


def distances_by_image(bank: Array, patches: Array, ops: ModuleType) -> Array:
    """[images, patches, bank images]: the cosine distance to each bank image's likest patch.

    Both arguments are [images, patches, width], and of unit length.
    """
    # One plain product, since LiteRT's converter silently gets a broadcast one wrong.
    count, width = patches.shape[1:]
    rows, columns = (ops.reshape(each, (-1, width)) for each in (patches, bank))
    likeness = ops.reshape(rows @ transposed(columns, ops), (-1, count, ops.shape(bank)[0], count))
    return 1 - ops.max(likeness, axis=3)


def patch_scores(by_image: Array, ops: ModuleType, skipped: int = 0) -> Array:
    """[images, patches]: each patch's anomaly score, but for so many of its likest images."""
    return ops.mean(ops.sort(by_image, axis=2)[..., skipped : skipped + NEAREST_IMAGES], axis=2)


def image_scores(unusual: Array, ops: ModuleType) -> Array:
    """[images]: each image's anomaly score, the mean of its highest patches' scores."""
    count = max(round(TOP_SHARE * unusual.shape[1]), 1)
    return ops.mean(ops.sort(unusual, axis=1)[:, -count:], axis=1)


def unusual_blocks(patches: Array, unusual: Array, ops: ModuleType) -> Array:
    """[images, blocks x width]: means of the patches, in which the unusual ones count most."""
    centred = unusual - ops.mean(unusual, axis=1, keepdims=True)
    standard = centred / ops.sqrt(ops.mean(centred * centred, axis=1, keepdims=True) + 1e-9)
    means = unit(softmax(standard[:, None] * FOCUSES[:, None], ops) @ patches, ops)
    return ops.reshape(means, (-1, len(FOCUSES) * patches.shape[2]))


def peak_of(unusual: np.ndarray) -> tuple[float, float]:
    """The most unusual place in a map of [rows, columns], as shares of the width and the height.

    It lies between the most unusual patch and those of its neighbours that are nearly so.
    """
    rows, columns = np.indices(unusual.shape)
    row, column = np.unravel_index(unusual.argmax(), unusual.shape)
    is_near = (abs(rows - row) <= 1) & (abs(columns - column) <= 1)
    weights = is_near * (np.maximum(unusual - (unusual.max() + np.median(unusual)) / 2, 0) + 1e-9)
    x, y = ((np.average(each, weights=weights) + 0.5) / len(unusual) for each in (columns, rows))
    return round(float(x), 3), round(float(y), 3)
