"""A prediction set holds the likeliest class, and each class whose probability passes its bar."""

import math

import numpy as np


def fewest_to_back(coverage: float) -> int:
    """With fewer held-out images, not even the worst of them marks off 1 - coverage."""
    return math.ceil(round(coverage / (1 - coverage), 9))


def conformal_bar(of_truth: np.ndarray, coverage: float, images: int, ways: int) -> float:
    """The probability that a new image's true class reaches, at the rate `coverage`.

    `of_truth` holds that probability for held-out answers, which may ask about each of the
    `images` several times. With too few, the bar is so low that all the classes under it
    together have at most half of 1 - coverage, by the model's own probabilities.
    """
    if images < fewest_to_back(coverage):
        return float(of_truth.min(initial=(1 - coverage) / (2 * (ways - 1))))
    misses_allowed = math.floor(round((1 - coverage) * (images + 1), 9))
    return float(np.sort(of_truth)[(misses_allowed - 1) * len(of_truth) // images])
