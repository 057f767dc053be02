"""What `mbtool ask` prints: a job's progress, its report, and its answers."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from rich.console import Group

from mbtool.inference import JobReport, Prediction
from mbtool.io.csv_writing import write_rows
from mbtool.io.outputs import Output
from mbtool.names import as_text
from mbtool.report import console
from mbtool.report.answers import CSV_COLUMNS, csv_row
from mbtool.report.checks import class_sheet
from mbtool.report.sheets import Sheet

PURPOSES = {
    "teach": "teach the classifier",
    "check": "are a random sample, which checks the guesses",
    "review": "are the guesses that are likeliest to be wrong",
}


def write_progress(
    progress: Mapping[str, Any],
    report: JobReport | None,
    table: Path,
    as_json: bool,
    out: Output | None,
) -> None:
    if as_json:
        console.print_json({**progress, **({"report": report} if report else {})}, out)
    elif report:
        note = f"Every range holds in at least {report.confidence:.0%} of jobs."
        console.print_report(Group(_outcome(report), class_sheet(report.per_class, note)), out)
    else:
        lines = [
            f"These {PURPOSES[progress['stage']]}. Fill in their labels in {as_text(table)}, and "
            "run this command again.",
            f"You have judged {progress['judged']:,} of {progress['images']:,} images, and about "
            f"{progress['left']:,} more are needed.",
        ]
        rows = [[path] for path in progress["asked"]]
        console.print_report(Sheet("", ["image"], [], rows, lines), out)


def write_answers(answers: Iterable[Prediction], out: Output | None) -> None:
    with console.results_to(out) as file:
        rows = _rows_of(answers, out.path if out else None)
        write_rows(file, ([console.for_output(cell, file) for cell in row] for row in rows))


def _rows_of(answers: Iterable[Prediction], out: Path | None) -> Iterator[list[str]]:
    """The user's own labels are marked as checked, so that the table serves as a support set."""
    yield [*CSV_COLUMNS, "checked"]
    for answer in answers:
        yield [
            *csv_row(answer, out),
            "yes" * (answer.decision == "labelled" and bool(answer.label)),
        ]


def _outcome(report: JobReport) -> str:
    if not report.accepted:
        return f"Done. You labelled all {report.judged:,} images."
    misses = f", and {100 * report.max_miss:g}% of the rare are missed" if report.max_miss else ""
    return (
        f"Done. You labelled {report.judged:,} images, and mbtool the other {report.accepted:,}. "
        f"Nine times in ten, at most {100 * report.max_error:g}% of those are wrong{misses}."
    )
