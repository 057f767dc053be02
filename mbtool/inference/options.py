"""What a user asks of a classifier, and why the evidence may fall short of it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mbtool.errors import UsageError
from mbtool.names import some_of
from mbtool.uncertainty import error_bound, miss_bound
from mbtool.uncertainty.decisions import Limits, Rule, eligible
from mbtool.uncertainty.evidence import Evidence

PRIORS = ("folder", "uniform", "support")
MOST_FALSE_ALARMS = 0.5
USUAL_MAX_ERROR = 0.1  # of a check and of the page, which always have a limit


@dataclass(frozen=True)
class Options:
    """The arguments of `Model.adapt` that a saved classifier keeps.

    Examples:
        >>> Options(max_error=0.05).but(coverage=0.95, max_error=None).limits
        Limits(max_error=0.05, max_miss=None)
    """

    coverage: float = 0.9
    prior: str = "folder"  # "folder" acts as "uniform" while there are no unlabelled images
    max_error: float | None = None
    max_miss: float | None = None
    false_alarms: float | None = None  # None is 5%
    group: str | None = None  # the column that says which images show one thing
    trusts_examples: bool = False  # a detector of an earlier release keeps its cut-off so

    def __post_init__(self) -> None:
        if not 0 < self.coverage < 1:
            cause = f"The coverage is {self.coverage}."
            raise UsageError(cause, "Ask for more than 0 and less than 1.")
        if self.prior not in PRIORS:
            cause = f"There is no prior '{self.prior}'."
            raise UsageError(cause, "Choose folder, uniform or support.")
        for name, share in (("error", self.max_error), ("miss rate", self.max_miss)):
            if share is not None and not 0 < share < 1:
                raise UsageError(f"The {name} allowed is {share}.", "Give a share, such as 0.05.")
        if self.false_alarms is not None and not 0 < self.false_alarms <= MOST_FALSE_ALARMS:
            cause = f"The share of false alarms is {self.false_alarms}."
            raise UsageError(
                cause, f"Give more than 0 and at most {MOST_FALSE_ALARMS}, such as 0.05."
            )

    @property
    def limits(self) -> Limits:
        return Limits(self.max_error, self.max_miss)

    def but(self, **given: Any) -> "Options":
        """A copy with the given values in place of its own. Values of None are ignored."""
        return replace(self, **{name: each for name, each in given.items() if each is not None})


def shortfalls(
    evidence: Evidence,
    rule: Rule,
    limits: Limits,
    classes: Sequence[str],
    labels: int | None,
    shares: np.ndarray | None = None,
    risk: float = error_bound.RISK,
) -> Iterator[str]:
    """`labels` counts the examples, and is None if the evidence is a check's verdicts.

    `shares` and `risk` are as for `rule_for`.
    """
    whose = "The check" if labels is None else f"Your {labels:,} labels"
    max_error, max_miss = limits
    if max_miss and (lacking := miss_bound.labels_lacking(evidence, max_miss)):
        cause = f"{whose} cannot back a miss rate of {_percent(max_miss)} yet"
        needs = [f"{count} more of '{classes[x]}'" for x, count in lacking.items() if x >= 0]
        if of_others := max((count for x, count in lacking.items() if x < 0), default=0):
            lacked = f"up to {of_others} more of each class that the classifier lacks"
            needs.append(lacked if len(classes) > 1 else f"{of_others} more defects")
        which = "" if math.isinf(rule.least_confidence) else " that rules out these classes"
        yield f"{cause}, so no answer{which} is accepted. Label {some_of(needs)}, chosen at random."
    elif any(limits) and math.isinf(rule.least_confidence):
        of_folder = eligible(evidence.stratified(shares), rule)
        count = error_bound.labels_lacking(of_folder, max_error, risk) if max_error else 0
        named = zip(("an error", "a miss rate"), limits, strict=True)
        wanted = " and ".join(f"{name} of {_percent(share)}" for name, share in named if share)
        cause = f"{whose} cannot back {wanted} yet"
        check = "extend the check" if labels is None else "check a sample"
        if not count:
            yield (
                f"{cause}: too many of the surest answers were wrong, so none is accepted. Label "
                f"more images, {check}, or allow more errors."
            )
        elif labels is None:
            images = math.ceil(count * len(evidence.weights) / max(of_folder.weights.sum(), 1))
            yield f"{cause}, so no answer is accepted. Extend it by at least {images} images."
        elif shares is not None:
            needed = np.ceil(shares * (of_folder.weights.sum() + count))
            short = zip(classes, needed - evidence.totals(), strict=True)
            needs = [f"{math.ceil(x)} more of '{name}'" for name, x in short if x > 0]
            advice = some_of(needs) if needs else f"{count} more"
            yield f"{cause}, so no answer is accepted. Label at least {advice}, or {check}."
        else:
            yield (
                f"{cause}, so no answer is accepted. Label at least {count} more, chosen at "
                f"random, or {check}."
            )


def _percent(share: float) -> str:
    return f"{100 * share:g}%"
