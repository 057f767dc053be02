"""The least confidence at which answers are accepted, so that at most a given share is wrong.

This is fixed-sequence testing, from Learn then Test (Angelopoulos et al. 2021). Thresholds are
tested in an order that is set before any truth is seen, from strict to lenient, and the first
failure ends the search. So the whole search is wrong no more often than one test is.
"""

import math

import numpy as np
import scipy  # which loads its slow submodules only once they are used

from mbtool.uncertainty.evidence import Evidence

RISK = 0.1  # the share of uses in which the bound may fail
FIRST_LOOK = 0.07  # the part of it that a check's first report uses. The rest is for extensions.
UNFORESEEN = 0.2  # of the allowed error: what even the surest answers are expected to get wrong


def risk_of_look(number: int, first: float) -> float:
    """What a check's report may risk after so many extensions. All of them add up to `RISK`."""
    return first if number == 0 else (RISK - first) * 0.7 * 0.3 ** (number - 1)


def least_confidence(evidence: Evidence, max_error: float, risk: float = RISK) -> float:
    """The least confidence at which to accept an answer, or infinity if the evidence backs none."""
    return float(passing_thresholds(evidence, max_error, risk).min(initial=math.inf))


def passing_thresholds(
    evidence: Evidence, max_error: float, risk: float, from_surest: bool = False
) -> np.ndarray:
    """Least confidences that all keep within `max_error` at once, but for the `risk`.

    The search starts where a pass is likeliest or, with `from_surest`, at the strictest threshold.
    """
    order = np.argsort(-evidence.confidence, kind="stable")
    confidence, weights = evidence.confidence[order], evidence.weights[order]
    sizes = _sizes_to_test(confidence, weights, max_error, risk, from_surest)
    risks = risks_of(weights, evidence.is_wrong[order], max_error)[sizes - 1]
    passed = sizes[np.logical_and.accumulate(risks <= risk)]
    # A test holds for all that lies above the first answer that it left out.
    last, following = (np.append(confidence, 0).astype(float)[x] for x in (passed - 1, passed))
    return np.where(passed == len(confidence), 0, following + (last - following) / 100)


def risks_of(weights: np.ndarray, wrong: np.ndarray, max_error: float) -> np.ndarray:
    """For the first 1, 2, ... answers: the p-value of an error above `max_error`.

    With weights of 1 it is the exact binomial test. Otherwise the right and the wrong answers each
    count as a gamma variable of the same mean and variance. The test's one imagined error has the
    full weight, since the errors may hide where the sample is thinnest.
    """
    wrong_mean, wrong_variance = (1 + np.cumsum(wrong * weights**n) for n in (1, 2))
    right_mean, right_variance = (1e-12 + np.cumsum(~wrong * weights**n) for n in (1, 2))
    wrong_scale, right_scale = wrong_variance / wrong_mean, right_variance / right_mean
    odds = max_error / (1 - max_error) * right_scale / wrong_scale
    return scipy.special.betaincc(
        wrong_mean / wrong_scale, right_mean / right_scale, odds / (1 + odds)
    )


def fewest_labels(errors: np.ndarray | int, max_error: float, risk: float = RISK) -> np.ndarray:
    """How many random labels back `max_error`, if that many of their answers are wrong."""
    return np.ceil(scipy.special.bdtrin(errors, risk, max_error) - 1e-6)


def labels_lacking(evidence: Evidence, max_error: float, risk: float = RISK) -> int:
    """How many more random labels it takes before any threshold can pass. Errors add to that."""
    return max(math.ceil(fewest_labels(0, max_error, risk) - evidence.weights.sum() - 1e-6), 0)


def _sizes_to_test(
    confidence: np.ndarray, weights: np.ndarray, max_error: float, risk: float, from_surest: bool
) -> np.ndarray:
    """Numbers of the surest answers: those at which one more error is allowed, and then all.

    A test in between could only end the search early. So could a first test on few answers, where
    one error is too many: the search starts where the confidences make a pass likeliest.
    """
    totals = np.cumsum(weights)
    steps = fewest_labels(np.arange(max_error * weights.sum()), max_error, risk) - 1e-6
    if not len(steps := steps[steps <= weights.sum()]):
        return np.zeros(0, int)
    lowest = confidence[np.minimum(np.searchsorted(totals, steps), len(totals) - 1)]
    sizes = np.searchsorted(-confidence, -lowest, side="right")  # equal answers stay together
    expected = np.cumsum(weights * (1 - confidence + UNFORESEEN * max_error))[sizes - 1]
    start = 0 if from_surest else scipy.special.pdtrc(np.arange(len(sizes)), expected).argmin()
    return np.append(sizes[start:], len(confidence))
