"""Which images are strangers: those less like the classes than nearly all left-out examples.

This is conformal anomaly detection, with `unknown` as its score.
"""

import numpy as np

from mbtool.episode import Array

STRANGE_SHARE = 0.05  # of the images that do belong to a class
SURELY_STRANGE = 0.95  # an `unknown` that only examples which reach it themselves can excuse


def is_strange(unknown: Array, strange_above: float) -> Array:
    """A mask of the strangers. An `unknown` of 1, as a blank page has, is always strange."""
    return (unknown > strange_above) | (unknown >= 1)


def strange_from(unknown: np.ndarray) -> float:
    """The `unknown` above which a new image of a known class lies one time in twenty."""
    if len(unknown) < 2:
        return 1.0
    rank = (1 - STRANGE_SHARE) * (len(unknown) + 1)
    if rank <= len(unknown):
        return float(np.quantile(unknown, 1 - STRANGE_SHARE, method="weibull"))
    from scipy.special import stdtrit

    # Too few to reach that far: take them to be normal.
    reach = stdtrit(len(unknown) - 1, 1 - STRANGE_SHARE) * np.sqrt(1 + 1 / len(unknown))
    return float(
        max(min(unknown.mean() + reach * unknown.std(ddof=1), SURELY_STRANGE), unknown.max())
    )
