"""Whether to accept an answer, to review it, or to call its image unknown."""

from typing import NamedTuple

import numpy as np

from mbtool.uncertainty import doubt_bound, error_bound
from mbtool.uncertainty.evidence import Evidence
from mbtool.uncertainty.miss_bound import ruled_out_below
from mbtool.uncertainty.strangers import is_strange


class Limits(NamedTuple):
    """What a user allows. With neither, there are no decisions."""

    max_error: float | None = None  # the share of the accepted answers that may be wrong
    max_miss: float | None = None  # the share of any class that may be accepted as another


class Rule(NamedTuple):
    strange_above: float
    ruled_out_below: np.ndarray  # [ways]
    least_confidence: float = 0.0

    def accepts(self, probabilities: np.ndarray, unknown: np.ndarray) -> np.ndarray:
        is_label = probabilities.argmax(axis=1)[:, None] == np.arange(probabilities.shape[1])
        rules_out_the_rest = (is_label | (probabilities < self.ruled_out_below)).all(axis=1)
        is_sure = probabilities.max(axis=1).astype(np.float64) >= self.least_confidence
        return rules_out_the_rest & is_sure & ~is_strange(unknown, self.strange_above)

    def decisions(self, probabilities: np.ndarray, unknown: np.ndarray) -> np.ndarray:
        """[images]: "accept", "review" or "unknown"."""
        known = np.where(self.accepts(probabilities, unknown), "accept", "review")
        return np.where(is_strange(unknown, self.strange_above), "unknown", known)


def rule_for(
    evidence: Evidence, strange_above: float, limits: Limits, is_check: bool = True
) -> Rule:
    """A check's verdicts earn a guarantee. Left-out examples are fewer, and get a second rule."""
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
