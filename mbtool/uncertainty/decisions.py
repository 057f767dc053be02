"""Whether to accept an answer, to review it, or to call its image unknown."""

from types import ModuleType
from typing import NamedTuple

import numpy as np

from mbtool.episode import Array
from mbtool.uncertainty import doubt_bound, error_bound
from mbtool.uncertainty.evidence import Evidence
from mbtool.uncertainty.miss_bound import ruled_out_below
from mbtool.uncertainty.strangers import is_strange

DECISIONS = ("accept", "review", "unknown")


class Limits(NamedTuple):
    """The error rates that a user allows. If both are None, no decisions are made."""

    max_error: float | None = None  # the share of the accepted answers that may be wrong
    max_miss: float | None = None  # the share of any class that may be accepted as another


class Rule(NamedTuple):
    strange_above: float
    ruled_out_below: np.ndarray  # [ways]
    least_confidence: float = 0.0

    def accepts(self, probabilities: np.ndarray, unknown: np.ndarray) -> np.ndarray:
        return self.numbers(probabilities, unknown, np) == DECISIONS.index("accept")

    def decisions(self, probabilities: np.ndarray, unknown: np.ndarray) -> np.ndarray:
        """Each image's decision: "accept", "review" or "unknown"."""
        return np.array(DECISIONS)[self.numbers(probabilities, unknown, np)]

    def numbers(self, probabilities: Array, unknown: Array, ops: ModuleType) -> Array:
        """Each image's decision, as a place in `DECISIONS`. `ops` is NumPy or `keras.ops`."""
        if ops is np:  # in 32 bits, a threshold between two probabilities could round to one
            probabilities = probabilities.astype(np.float64)
        confidence = ops.max(probabilities, axis=1)
        remain = ops.where(probabilities < self.ruled_out_below, 0, 1)
        # The answer itself always remains, and so does a class that ties with it.
        remain = ops.where(probabilities >= confidence[:, None], 1, remain)
        is_sure = (ops.sum(remain, axis=1) < 2) & (confidence >= self.least_confidence)
        return ops.where(is_strange(unknown, self.strange_above), 2, ops.where(is_sure, 0, 1))


def rule_for(
    evidence: Evidence, strange_above: float, limits: Limits, is_check: bool = True
) -> Rule:
    """The decision rule that the evidence backs within these limits.

    A check's verdicts earn a guarantee. Left-out examples are fewer, so they may also pass by
    `doubt_bound`, which has none.
    """
    rule = Rule(strange_above, np.full(evidence.probabilities.shape[1], np.inf))
    if limits.max_miss:
        rule = rule._replace(ruled_out_below=ruled_out_below(evidence, limits.max_miss))
    if limits.max_error:
        answers = eligible(evidence, rule)
        least = error_bound.least_confidence(answers, limits.max_error)
        if not is_check:
            least = min(least, doubt_bound.least_confidence(answers, limits.max_error))
        rule = rule._replace(least_confidence=least)
    return rule


def eligible(evidence: Evidence, rule: Rule) -> Evidence:
    """The answers that only their confidence could keep from being accepted."""
    lenient = rule._replace(least_confidence=0.0)
    return evidence.where(lenient.accepts(evidence.probabilities, evidence.unknown))
