"""How firmly each class must be ruled out, so that few of its images are accepted as another.

This is class-conditional conformal prediction (Vovk 2012). Each class is judged on its own images
alone, so a rare class is protected as well as a common one.
"""

import math
from collections.abc import Sequence

import numpy as np

from mbtool.uncertainty.evidence import NO_CLASS, Evidence


def classes_to_protect(evidence: Evidence) -> list[int]:
    """The classifier's classes, and any others that the truths name.

    With one class only the others can be missed, and they count as one.
    """
    ways = evidence.probabilities.shape[1]
    lacking = np.unique(evidence.truths[evidence.truths < 0]).tolist()
    return [*range(ways), *lacking] if ways > 1 else [NO_CLASS]


def ruled_out_below(evidence: Evidence, max_miss: float) -> np.ndarray:
    """[ways]: an image is accepted as another class only if this one's probability is lower.

    It is 0 for a class with too few labels, which can then never be ruled out.
    """
    ways = evidence.probabilities.shape[1]
    owns = (evidence.where(evidence.truths == label) for label in range(ways))
    limits = [
        _first_intolerable(own.probabilities[:, label], own.is_wrong, own.weights, max_miss)
        for label, own in enumerate(owns)
    ]
    return np.maximum(limits, 0)


def least_confidence(
    evidence: Evidence, is_eligible: np.ndarray, classes: Sequence[int], max_miss: float
) -> float:
    """The least confidence that protects all these classes, or infinity if one has too few labels.

    `is_eligible` marks the answers that only their confidence could keep from being accepted.
    """
    least, is_missed = 0.0, evidence.is_wrong & is_eligible
    for own in (evidence.truths == label for label in classes):
        doubts, weights = -evidence.confidence[own], evidence.weights[own]
        surest = -_first_intolerable(doubts, is_missed[own], weights, max_miss)
        least = max(least, float(np.nextafter(np.float32(surest), np.float32(np.inf))))
    return least if least <= 1 else math.inf


def least_for_defects(evidence: Evidence, max_miss: float) -> float:
    """With one class: the least confidence that lets at most this share of all others pass."""
    return least_confidence(
        _pooled(evidence), np.ones(len(evidence.truths), bool), [NO_CLASS], max_miss
    )


def _pooled(evidence: Evidence) -> Evidence:
    if evidence.probabilities.shape[1] > 1:
        return evidence
    return evidence._replace(truths=np.maximum(evidence.truths, NO_CLASS))


def labels_lacking(evidence: Evidence, max_miss: float) -> dict[int, int]:
    """How many more random labels it takes to protect each class that has too few."""
    evidence = _pooled(evidence)
    totals = {x: evidence.weights[evidence.truths == x].sum() for x in classes_to_protect(evidence)}
    counts = {label: math.ceil(1 / max_miss - 1 - total - 1e-6) for label, total in totals.items()}
    return {label: count for label, count in counts.items() if count > 0}


def _first_intolerable(
    scores: np.ndarray, is_missed: np.ndarray, weights: np.ndarray, max_miss: float
) -> float:
    """For one class's images: the score below which its misses stay within the limit."""
    # The next image of the class counts as one more miss, of the full weight.
    if (allowed := max_miss * (weights.sum() + 1) - 1 + 1e-9) < 0:
        return -math.inf
    order = np.argsort(scores[is_missed])
    tolerated = np.searchsorted(np.cumsum(weights[is_missed][order]), allowed, side="right")
    return float(np.append(scores[is_missed][order], math.inf)[tolerated])
