"""The conformal thresholds, extended to where the examples are too few for a guarantee."""

import numpy as np

from mbtool.uncertainty.prediction_sets import conformal_threshold, fewest_for_coverage
from mbtool.uncertainty.strangers import FALSE_ALARMS, conformal_cutoff

FEW_SHOTS = 3  # a class of so few images draws less probability, and gets a threshold of its own
LEAST_POWER = 0.4
SURELY_UNKNOWN = 0.95  # an anomaly score that only examples which reach it themselves can excuse


def anomaly_cutoff(scores: np.ndarray, false_alarms: float = FALSE_ALARMS) -> float:
    """The anomaly score that about this share of a known class's new images exceeds."""
    if (len(scores) + 1) * false_alarms >= 1 - 1e-9:
        return conformal_cutoff(scores, false_alarms)
    if len(scores) < 2:
        return 1.0
    from scipy.special import stdtrit

    # The scores do not reach that far, so take them to be normal.
    reach = stdtrit(len(scores) - 1, 1 - false_alarms) * np.sqrt(1 + 1 / len(scores))
    return float(max(min(scores.mean() + reach * scores.std(ddof=1), SURELY_UNKNOWN), scores.max()))


def set_thresholds(
    probabilities: np.ndarray, labels: np.ndarray, sizes: np.ndarray, coverage: float
) -> np.ndarray:
    """[ways]: the probability from which each class is in a prediction set.

    `probabilities` and `labels` are of the calibration set, and `sizes` counts every class.
    """
    ways, of_truth = len(sizes), probabilities[np.arange(len(labels)), labels]
    if len(labels) >= fewest_for_coverage(coverage):
        shared = conformal_threshold(of_truth, coverage)
    else:  # so low that all the classes under it together have at most half of 1 - coverage
        shared = of_truth.min(initial=(1 - coverage) / (2 * (ways - 1)))
    thresholds = np.full(ways, shared, np.float32)
    for small in np.flatnonzero((sizes <= FEW_SHOTS) & (sizes.max() > FEW_SHOTS)):
        is_rival = labels != small
        given, rival_sizes = probabilities[is_rival, small], sizes[labels[is_rival]]
        # Among several classes, a head is too sure against the one that they outnumber.
        ratio = sizes[small] / np.delete(sizes, small).mean()
        power = np.clip(ratio**0.25, LEAST_POWER, 1) if ways > 2 else 1
        shares = (ways - 1) ** (power - 1) / rival_sizes
        own = threshold_by_rivals(given**power, shares, (1 - coverage) / 2) ** (1 / power)
        thresholds[small] = min(shared, own)
    return thresholds


def threshold_by_rivals(given: np.ndarray, shares: np.ndarray, misses: float) -> float:
    """The probability under which a share `misses` of a class's images falls, though none is seen.

    `given` is the probability that other classes' held-out images give it, and `shares` is one
    over their classes' sizes. If that is calibrated, Bayes' rule has p / (1 - p) of this class's
    images for each of those.
    """
    order = np.argsort(given)
    fallen = np.cumsum((shares * given / np.maximum(1 - given, 1e-6))[order])
    return float(np.append(given[order], 1)[np.searchsorted(fallen, misses, side="right")])
