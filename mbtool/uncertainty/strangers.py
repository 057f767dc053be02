"""Which images are strangers: those whose anomaly score nearly no left-out example reaches.

This is conformal anomaly detection (Laxhammar and Falkman 2011), with `unknown` as its score.
"""

import numpy as np

from mbtool.episode import Array

FALSE_ALARMS = 0.05  # the share of the images that do belong to a class, and are called unknown


def is_unknown(scores: Array, cutoff: float) -> Array:
    """A mask of the strangers. A score of 1, as a blank page has, is always a stranger's."""
    return (scores > cutoff) | (scores >= 1)


def conformal_cutoff(scores: np.ndarray, false_alarms: float = FALSE_ALARMS) -> float:
    """The score that this share of a known class's new images exceeds.

    It takes the scores of left-out examples, of which there must be 1 / `false_alarms` less one.
    """
    return float(np.quantile(scores, 1 - false_alarms, method="weibull"))
