"""What a check says of a folder and proves of a classifier. The JSON output has the same keys."""

from dataclasses import dataclass, replace
from pathlib import Path

from mbtool.inference import notebook
from mbtool.inference.answers import Mistake
from mbtool.inference.drift import Baseline
from mbtool.uncertainty.audit import Estimate
from mbtool.uncertainty.evidence import Evidence


@dataclass(frozen=True)
class Origin:
    """What was checked, and on what."""

    run: str
    examples: dict[str, int]  # by class
    unlabelled: int  # images that the classifier learned from
    prior: str
    queries: list[str]
    seed: int
    drawn_at: str
    mbtool_version: str


@dataclass(frozen=True)
class ClassAudit:
    count: Estimate
    recall: Estimate
    precision: Estimate


@dataclass(frozen=True)
class ClassInSource:
    recall: Estimate
    precision: Estimate


@dataclass(frozen=True)
class SourceFigures:
    """The figures for later images from the folder's source."""

    accepted_error: Estimate
    error: Estimate
    per_class: dict[str, ClassInSource]


@dataclass(frozen=True)
class CheckReport:
    """What the verdicts on a sample say of the whole folder. Get one from `Check.report`.

    Each figure has an `estimate` and a 95% `interval`. Both are None if it does not exist, as the
    error of no answers does not. Images that already had a label count only in `images` and in
    each class's `count`.

    Attributes:
        images: How many images the folder holds.
        judged: How many of them were in the sample.
        confidence: The level of the intervals, 0.95.
        max_error: The share of the accepted answers that may be wrong.
        accepted: How many answers the verdicts allow to be accepted.
        accepted_error: The share of those that is wrong.
        error: The share of all answers that is wrong.
        per_class: Each class's `count` in the folder, its `recall` and its `precision`. A class
            that only the verdicts name is there too.
        warnings: What may make the figures misleading, and why nothing is accepted, if so.
        max_miss: The share of any class that may be accepted as another, or None.
        threshold: The least confidence that is accepted, or None if no confidence is enough.
        mistakes: Each wrong answer in the sample, with its `path`, `truth` and `label`.
        origin: The `run`, its `examples`, the `queries`, the `seed`, and when it was `drawn_at`.
        source: The `accepted_error`, the `error`, and each class's `recall` and `precision` for
            later images from the same source. Their intervals are wider than the folder's.
        by: If a column was named, each class's count for each of that column's values.

    Examples:
        >>> check = classifier.draw_check(["new_images/"], count=4)
        >>> report = check.report({path: path.split("/")[1] for path in check.paths})
        >>> report.images, report.judged, report.per_class["hook"].count.estimate
        (6, 4, 2)
    """

    images: int
    judged: int
    confidence: float
    max_error: float
    accepted: int
    accepted_error: Estimate
    error: Estimate
    per_class: dict[str, ClassAudit]
    warnings: list[str]
    max_miss: float | None
    threshold: float | None
    mistakes: list[Mistake]
    origin: Origin
    source: SourceFigures | None = None  # None in a report of an earlier release
    by: dict[str, dict[str, Estimate]] | None = None

    def _repr_html_(self) -> str:
        rows = {name: [*vars(each).values()] for name, each in self.per_class.items()}
        error = notebook.written(self.error)
        title = f"{self.accepted:,} of {self.images:,} are accepted. Wrong in all: {error}"
        return notebook.of_classes(title, rows, self.warnings, self.mistakes)


@dataclass(frozen=True, eq=False)
class Certificate:
    """What a check's verdicts prove. It applies only to the predictor of the same fingerprint.

    Attributes:
        fingerprint: That of the predictor which earned it.
        verdicts: Its answers for the sample, with their truths.
        report: The check's report.
        risk: The chance with which a threshold from these verdicts may fail.
        baseline: How the folder looked, against which a `Watch` holds later images.

    Examples:
        >>> check = classifier.draw_check(["new_images/"])
        >>> check.save("checked", {path: path.split("/")[1] for path in check.paths})
        >>> load("checked").adapt().predictor.certificate.report.judged
        6
    """

    fingerprint: str
    verdicts: Evidence
    report: CheckReport
    risk: float
    baseline: Baseline


def for_handing_on(report: CheckReport) -> CheckReport:
    """The report for a classifier's later users: with the source's figures, and naming no file."""
    nothing = Estimate(None, None)
    source = report.source or SourceFigures(nothing, nothing, {})
    per_class = {
        name: ClassAudit(
            each.count, **vars(source.per_class.get(name, ClassInSource(nothing, nothing)))
        )
        for name, each in report.per_class.items()
    }
    return replace(
        report,
        accepted_error=source.accepted_error,
        error=source.error,
        per_class=per_class,
        by=None,
        warnings=[] if report.source else ["To have figures here, save the check's report again."],
        mistakes=[replace(each, path="") for each in report.mistakes],
        origin=replace(report.origin, run=Path(report.origin.run).name, queries=[]),
    )
