"""Which images are strangers: those whose anomaly score nearly no left-out example reaches.

This is conformal anomaly detection (Laxhammar and Falkman 2011), with `unknown` as its score.
"""

import numpy as np

from mbtool.episode import Array

FALSE_ALARMS = 0.05  # the share of the images that do belong to a class, and are called unknown
FEWEST_SCORES = round(1 / FALSE_ALARMS) - 1


def is_unknown(scores: Array, cutoff: float) -> Array:
    """A mask of the strangers. A score of 1, as a blank page has, is always a stranger's."""
    return (scores > cutoff) | (scores >= 1)


def conformal_cutoff(scores: np.ndarray) -> float:
    """The score that a new image of a known class exceeds one time in twenty.

    It takes the scores of at least `FEWEST_SCORES` left-out examples.
    """
    return float(np.quantile(scores, 1 - FALSE_ALARMS, method="weibull"))
