"""Whether to accept an answer, to review it, or to call its image unknown."""

import math
from types import ModuleType
from typing import NamedTuple

import numpy as np

from mbtool.episode import Array
from mbtool.uncertainty import error_bound, miss_bound
from mbtool.uncertainty.evidence import Evidence, confidence_of
from mbtool.uncertainty.strangers import is_unknown

DECISIONS = ("accept", "review", "unknown", None)
ACCEPT, REVIEW, UNKNOWN, UNDECIDED = range(len(DECISIONS))


class Limits(NamedTuple):
    """The error rates that a user allows. If both are None, no answer is accepted or reviewed."""

    max_error: float | None = None  # the share of the accepted answers that may be wrong
    max_miss: float | None = None  # the share of any class that may be accepted as another


class Rule(NamedTuple):
    cutoff: float
    ruled_out_below: np.ndarray  # [ways]
    least_confidence: float = 0.0
    has_limit: bool = True

    def accepts(self, probabilities: np.ndarray, unknown: np.ndarray) -> np.ndarray:
        return self.numbers(probabilities, unknown, np) == ACCEPT

    def decisions(self, probabilities: np.ndarray, unknown: np.ndarray) -> np.ndarray:
        """Each image's decision, one of `DECISIONS`."""
        return np.array(DECISIONS)[self.numbers(probabilities, unknown, np)]

    def numbers(self, probabilities: Array, unknown: Array, ops: ModuleType) -> Array:
        """Each image's decision, as a place in `DECISIONS`. `ops` is NumPy or `keras.ops`."""
        is_stranger = is_unknown(unknown, self.cutoff)
        if not self.has_limit:
            return ops.where(is_stranger, UNKNOWN, UNDECIDED)
        if ops is np:  # in 32 bits, a threshold between two probabilities could round to one
            probabilities = probabilities.astype(np.float64)
        confidence = confidence_of(probabilities, unknown, ops)
        remain = ops.where(probabilities < self.ruled_out_below, 0, 1)
        # The answer itself always remains, and so does a class that ties with it.
        remain = ops.where(probabilities >= confidence[:, None], 1, remain)
        is_sure = (ops.sum(remain, axis=1) < 2) & (confidence >= self.least_confidence)
        return ops.where(is_stranger, UNKNOWN, ops.where(is_sure, ACCEPT, REVIEW))


def rule_for(
    evidence: Evidence,
    cutoff: float,
    limits: Limits,
    shares: np.ndarray | None = None,
    risk: float = error_bound.RISK,
) -> Rule:
    """The most lenient rule that the evidence proves to keep within these limits.

    If the evidence was gathered class by class, `shares` are those of the classes in the folder.
    """
    ways, of_folder = evidence.probabilities.shape[1], evidence.stratified(shares)
    rule = Rule(cutoff, np.full(ways, np.inf), has_limit=any(limits))
    max_error, max_miss = limits
    if not max_miss:
        least = (
            error_bound.least_confidence(eligible(of_folder, rule), max_error, risk)
            if max_error
            else 0
        )
        return rule._replace(least_confidence=least)

    if ways == 1:
        if math.isinf(least := miss_bound.least_for_defects(evidence, max_miss)):
            return rule._replace(least_confidence=math.inf)
        rule = rule._replace(cutoff=1 - least)  # a detector's limit on misses sets its cut-off
        if not max_error:
            return rule
        passed = error_bound.passing_thresholds(evidence, max_error, risk, from_surest=True)
        return rule._replace(least_confidence=_most_lenient(passed, least))

    is_eligible = rule.accepts(evidence.probabilities, evidence.unknown)
    protected = miss_bound.classes_to_protect(evidence)
    if not max_error:
        # A class that the classifier lacks has no probability by which to rule it out.
        lacking = [each for each in protected if each < 0]
        return rule._replace(
            ruled_out_below=miss_bound.ruled_out_below(evidence, max_miss),
            least_confidence=miss_bound.least_confidence(evidence, is_eligible, lacking, max_miss),
        )

    # Thresholds for each class would be fitted to the very errors that the test then counts. So
    # both limits act on the confidence alone. The test holds for all the thresholds that passed at
    # once, which leaves the limit on misses free to choose among them.
    for_misses = miss_bound.least_confidence(evidence, is_eligible, protected, max_miss)
    passed = error_bound.passing_thresholds(
        of_folder.where(is_eligible), max_error, risk, from_surest=True
    )
    return rule._replace(least_confidence=_most_lenient(passed, for_misses))


def _most_lenient(passed: np.ndarray, least: float) -> float:
    return float(passed[passed >= least].min(initial=math.inf))


def eligible(evidence: Evidence, rule: Rule) -> Evidence:
    """The answers that only their confidence could keep from being accepted."""
    lenient = rule._replace(least_confidence=0.0)
    return evidence.where(lenient.accepts(evidence.probabilities, evidence.unknown))
