"""What `check report` shows: tables, and a page that also says what was checked, and how."""

from typing import TextIO

from mbtool.inference.certificate import CheckReport, ClassAudit, SourceFigures
from mbtool.report.sheets import Sheet, write_page
from mbtool.uncertainty import error_bound, sampling
from mbtool.uncertainty.audit import Estimate


def check_sheets(report: CheckReport) -> list[Sheet]:
    answers = [
        [f"The {report.accepted:,} accepted", report.accepted_error.written()],
        ["All", report.error.written()],
    ]
    title = f"{report.images:,} images, of which {report.judged:,} were judged"
    note = f"The ranges are {report.confidence:.0%} intervals, for the whole folder."
    return [
        Sheet(title, ["answers"], ["wrong"], answers, _promises(report)),
        class_sheet(report.per_class, note),
        *([_by_sheet(report.by, note)] if report.by else []),
        *([_source_sheet(report.source)] if report.source else []),
    ]


def class_sheet(per_class: dict[str, ClassAudit], note: str) -> Sheet:
    rows = [
        [
            name,
            each.count.written("{:,.0f}"),
            *(share.written() for share in (each.recall, each.precision)),
        ]
        for name, each in per_class.items()
    ]
    return Sheet("By class", ["class"], ["images", "recall", "precision"], rows, [note])


def _by_sheet(by: dict[str, dict[str, Estimate]], note: str) -> Sheet:
    rows = [
        [value, name, count.written("{:,.0f}")]
        for value, counts in by.items()
        for name, count in counts.items()
    ]
    return Sheet("By group", ["group", "class"], ["images"], rows, [note])


def _source_sheet(source: SourceFigures) -> Sheet:
    figures = {"Wrong, of the accepted": source.accepted_error, "Wrong, of all": source.error}
    for name, each in source.per_class.items():
        figures |= {f"Recall of {name}": each.recall, f"Precision of {name}": each.precision}
    rows = [[name, each.written()] for name, each in figures.items()]
    note = "These ranges are wider, since the folder is itself only a sample of its source."
    return Sheet("Later images from the same source", ["figure"], ["share"], rows, [note])


def write_check_page(file: TextIO, report: CheckReport) -> None:
    mistakes = [[each.path, each.truth, each.label] for each in report.mistakes]
    title = f"Wrong answers in the sample: {len(mistakes):,}"
    write_page(
        file,
        "check.html",
        report=report,
        origin=report.origin,
        sheets=check_sheets(report),
        mistakes=[Sheet(title, ["image", "verdict", "answer"], [], mistakes)] * bool(mistakes),
        sampling=sampling,
        risk=error_bound.RISK,
    )


def _promises(report: CheckReport) -> list[str]:
    if not report.accepted:
        return []
    which = (
        f"from a confidence of {report.threshold:.2%}" if report.threshold else "at any confidence"
    )
    if len(report.origin.examples) == 1 and report.threshold:
        which = f"up to an anomaly score of {1 - report.threshold:.3f}"
    promises = [
        f"Answers are accepted {which}, unless the image is unknown. In at least nine checks of "
        f"ten, at most {100 * report.max_error:g}% of them are wrong."
    ]
    if report.max_miss:
        promises.append(
            "An accepted answer must also rule out every other class, so that on average at most "
            f"{100 * report.max_miss:g}% of any class is accepted as another."
        )
    return promises
