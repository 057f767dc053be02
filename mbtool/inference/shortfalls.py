"""Why no answer can be accepted, and what would change that."""

import math
from collections.abc import Iterator, Sequence

from mbtool.names import some_of
from mbtool.uncertainty import error_bound, miss_bound
from mbtool.uncertainty.decisions import Limits, Rule, eligible
from mbtool.uncertainty.evidence import Evidence


def shortfalls(
    evidence: Evidence, rule: Rule, limits: Limits, classes: Sequence[str], labels: int | None
) -> Iterator[str]:
    """`labels` counts the examples, and is None if the evidence is a check's verdicts."""
    whose = "The check" if labels is None else f"Your {labels:,} labels"
    max_error, max_miss = limits
    if max_miss and (lacking := miss_bound.labels_lacking(evidence, max_miss)):
        cause = f"{whose} cannot back a miss rate of {_percent(max_miss)} yet"
        needs = [f"{count} more of '{classes[x]}'" for x, count in lacking.items() if x >= 0]
        if of_others := max((count for x, count in lacking.items() if x < 0), default=0):
            needs.append(f"up to {of_others} more of each class that the classifier lacks")
        which = "" if math.isinf(rule.least_confidence) else " that rules out these classes"
        yield f"{cause}, so no answer{which} is accepted. Label {some_of(needs)}, chosen at random."
    elif math.isinf(rule.least_confidence):
        count = error_bound.labels_lacking(eligible(evidence, rule), max_error) if max_error else 0
        named = zip(("an error", "a miss rate"), limits, strict=True)
        wanted = " and ".join(f"{name} of {_percent(share)}" for name, share in named if share)
        cause = f"{whose} cannot back {wanted} yet"
        check = "check a larger sample" if labels is None else "check a sample"
        if not count:
            yield (
                f"{cause}: too many of the surest answers were wrong, so none is accepted. Label "
                f"more images, {check}, or allow more errors."
            )
        elif labels is None:
            yield f"{cause}, so no answer is accepted. Check at least {count} more images."
        else:
            yield (
                f"{cause}, so no answer is accepted. Label at least {count} more, chosen at "
                f"random, or {check}."
            )


def _percent(share: float) -> str:
    return f"{100 * share:g}%"
