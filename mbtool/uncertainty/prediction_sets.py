"""A prediction set holds the likeliest class, and each class that reaches its threshold."""

import math
from types import ModuleType

import numpy as np

from mbtool.episode import Array

FEW_SHOTS = 3  # a class of so few images draws less probability, and gets a threshold of its own


def fewest_for_coverage(coverage: float) -> int:
    """The fewest held-out images from which a conformal threshold can reach this coverage."""
    return math.ceil(round(coverage / (1 - coverage), 9))


def conformal_threshold(of_truth: np.ndarray, coverage: float, images: int, ways: int) -> float:
    """The probability that a new image's true class reaches, at the rate `coverage`.

    `of_truth` holds that probability for held-out answers, which may ask about each of the
    `images` several times. With too few, the threshold is so low that all the classes under it
    together have at most half of 1 - coverage, by the model's own probabilities.
    """
    if images < fewest_for_coverage(coverage):
        return float(of_truth.min(initial=(1 - coverage) / (2 * (ways - 1))))
    misses_allowed = math.floor(round((1 - coverage) * (images + 1), 9))
    return float(np.sort(of_truth)[(misses_allowed - 1) * len(of_truth) // images])


def threshold_by_rivals(given: np.ndarray, shares: np.ndarray, misses: float) -> float:
    """The probability under which a share `misses` of a class's images falls, though none is seen.

    `given` is the probability that other classes' held-out images give it, and `shares` is one
    over their classes' sizes. If that is calibrated, Bayes' rule has p / (1 - p) of this class's
    images for each of those.
    """
    order = np.argsort(given)
    fallen = np.cumsum((shares * given / np.maximum(1 - given, 1e-6))[order])
    return float(np.append(given[order], 1)[np.searchsorted(fallen, misses, side="right")])


def sets_of(
    probabilities: Array, even: Array, thresholds: Array, is_strange: Array, ops: ModuleType
) -> Array:
    """[images, ways]: a mask of each set. The thresholds apply to `even`, the head's own answers.

    They were found on images that belong, so a stranger's set rules out no class. `ops` is NumPy,
    or `keras.ops` within a graph.
    """
    likeliest = probabilities >= ops.max(probabilities, axis=1, keepdims=True)
    return likeliest | (even >= thresholds) | is_strange[:, None]
