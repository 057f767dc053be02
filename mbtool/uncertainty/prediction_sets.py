"""A prediction set holds the likeliest class, and each class that reaches its threshold.

This is split conformal prediction with the least ambiguous sets (Sadinle, Lei and Wasserman 2019).
"""

import math
from types import ModuleType

import numpy as np

from mbtool.episode import Array


def fewest_for_coverage(coverage: float) -> int:
    """The smallest calibration set from which a conformal threshold can reach this coverage."""
    return math.ceil(round(coverage / (1 - coverage), 9))


def conformal_threshold(of_truth: np.ndarray, coverage: float) -> float:
    """The probability that a new image's true class reaches, at the rate `coverage`.

    `of_truth` holds that probability for each image of the calibration set.
    """
    misses_allowed = math.floor(round((1 - coverage) * (len(of_truth) + 1), 9))
    return float(np.sort(of_truth)[misses_allowed - 1])


def sets_of(probabilities: Array, even: Array, thresholds: Array, ops: ModuleType) -> Array:
    """[images, ways]: a mask of each set. The thresholds apply to `even`, the head's own answers.

    `ops` is NumPy, or `keras.ops` within a graph.
    """
    likeliest = probabilities >= ops.max(probabilities, axis=1, keepdims=True)
    return likeliest | (even >= thresholds)
