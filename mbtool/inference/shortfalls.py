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
    if limits.max_miss and any(lacking := miss_bound.labels_lacking(evidence, limits.max_miss)):
        needs = [f"{n} more of '{name}'" for name, n in zip(classes, lacking, strict=True) if n]
        yield (
            f"{whose} cannot back a miss rate of {_percent(limits.max_miss)} yet, so no answer "
            f"that rules out these classes is accepted. Label {some_of(needs)}, chosen at random."
        )
    elif limits.max_error and math.isinf(rule.least_confidence):
        count = error_bound.labels_lacking(eligible(evidence, rule), limits.max_error)
        cause = f"{whose} cannot back an error of {_percent(limits.max_error)} yet"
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
