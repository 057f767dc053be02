"""Means over episodes, with their uncertainty."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy import special


class Interval(NamedTuple):
    mean: float
    ci95: float | None  # half-width; undefined for one value


def mean_interval(values: np.ndarray) -> Interval:
    """Student's 95% interval for the mean of independent values."""
    count = len(values)
    if count < 2:
        return Interval(float(np.mean(values)), None)
    standard_error = np.std(values, ddof=1) / np.sqrt(count)
    quantile = special.stdtrit(count - 1, 0.975)
    return Interval(float(np.mean(values)), float(quantile * standard_error))


def binomial_interval(hits: int, count: int) -> tuple[float, float]:
    """Clopper and Pearson's exact 95% interval for a share."""
    low = special.betaincinv(hits, count - hits + 1, 0.025) if hits else 0
    high = special.betaincinv(hits + 1, count - hits, 0.975) if hits < count else 1
    return float(low), float(high)


def bootstrap_half_width(resampled: np.ndarray, count: int) -> float | None:
    """Return a 95% half-width, given a score on bootstrap resamples of `count` values.

    If the score is the values' mean, this approaches Student's interval.
    """
    if count < 2 or np.isnan(resampled).any():
        return None
    standard_error = np.std(resampled, ddof=1) * np.sqrt(count / (count - 1))
    return float(special.stdtrit(count - 1, 0.975) * standard_error)


def welch_half_width(first: np.ndarray, second: np.ndarray) -> float | None:
    """Return the 95% half-width for the difference between two independent samples' means.

    A sample of one value is taken to vary as much as the other does.
    """
    from scipy import stats  # slow to import, and seldom needed

    if max(len(first), len(second)) < 2:
        return None
    has_one = min(len(first), len(second)) == 1
    with warnings.catch_warnings(action="ignore"):  # SciPy warns if a sample's values are all equal
        low, high = stats.ttest_ind(first, second, equal_var=has_one).confidence_interval()
    return float(high - low) / 2
