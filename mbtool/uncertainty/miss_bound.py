"""How firmly each class must be ruled out, so that few of its images are accepted as another.

This is class-conditional conformal prediction (Vovk 2012). Each class is judged on its own images
alone, so a rare class is protected as well as a common one.
"""

import math

import numpy as np

from mbtool.uncertainty.evidence import Evidence


def ruled_out_below(evidence: Evidence, max_miss: float) -> np.ndarray:
    """[ways]: an image is accepted as another class only if this one's probability is lower.

    It is 0 for a class with too few labels, which can then never be ruled out.
    """
    limits = np.zeros(evidence.probabilities.shape[1])
    for label in range(len(limits)):
        own = evidence.where(evidence.truths == label)
        # The next image of the class counts as one more miss, of the full weight.
        allowed = max_miss * (own.weights.sum() + 1) - 1 + 1e-9
        if allowed >= 0:
            missed = own.where(own.is_wrong)
            order = np.argsort(missed.probabilities[:, label])
            tolerated = np.searchsorted(np.cumsum(missed.weights[order]), allowed, side="right")
            limits[label] = np.append(missed.probabilities[order, label], math.inf)[tolerated]
    return limits


def labels_lacking(evidence: Evidence, max_miss: float) -> np.ndarray:
    """[ways]: how many more random labels of each class it takes to rule that class out."""
    known = evidence.where(evidence.truths >= 0)
    totals = np.bincount(known.truths, known.weights, evidence.probabilities.shape[1])
    return np.maximum(np.ceil(1 / max_miss - 1 - totals - 1e-6), 0).astype(int)
