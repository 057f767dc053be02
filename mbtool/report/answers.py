"""Predictions as a table, JSON, JSON lines or CSV, each written as they arrive."""

import itertools
import json
import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TextIO

from rich.console import Group

from mbtool.csv_writing import path_cell, text_cell, write_rows
from mbtool.inference.answers import Prediction, Skipped, SupportReport
from mbtool.report.console import for_output, write_report
from mbtool.report.sheets import Sheet
from mbtool.uncertainty.decisions import DECISIONS, Limits

ROWS_PER_TABLE = 500
CSV_COLUMNS = ("path", "label", "confidence", "unknown", "set")

log = logging.getLogger(__name__)


@dataclass
class Tally:
    """Counts of the answers written so far, for the summary at the end of a report."""

    limits: Limits = field(default_factory=Limits)
    labels: Counter[str] = field(default_factory=Counter)
    # Each key is a label and a decision.
    decisions: Counter[tuple[str, str | None]] = field(default_factory=Counter)
    folders: dict[str, int] | None = None  # how many images were sorted into each folder
    set_members: int = 0
    skipped: list[Skipped] = field(default_factory=list)

    @property
    def predictions(self) -> int:
        return self.labels.total()

    @property
    def mean_set_size(self) -> float | None:
        return self.set_members / self.predictions if self.predictions else None

    def sift(self, answers: Iterable[Prediction | Skipped]) -> Iterator[Prediction]:
        for answer in answers:
            if isinstance(answer, Skipped):
                log.warning("Skipped %s: %s.", answer.path, answer.reason)
                self.skipped.append(answer)
            else:
                self.labels[answer.label] += 1
                self.decisions[answer.label, answer.decision] += 1
                self.set_members += len(answer.set)
                yield answer


def write_json(
    file: TextIO, report: SupportReport, predictions: Iterable[Prediction], tally: Tally
) -> None:
    head = {
        "classes": list(report.classes),
        "support": {name: asdict(each) for name, each in report.classes.items()},
        "loo_accuracy": report.loo_accuracy,
        "coverage": report.coverage,
    }
    file.write(json.dumps(head).removesuffix("}") + ',\n"predictions": [')
    for index, prediction in enumerate(predictions):
        file.write((",\n" if index else "\n") + _as_json(prediction))
    tail: dict[str, object] = {
        "mean_set_size": tally.mean_set_size,
        "skipped": [vars(each) for each in tally.skipped],
        "warnings": report.warnings,
    }
    optional = {**tally.limits._asdict(), "sorted": tally.folders}
    tail |= {key: value for key, value in optional.items() if value is not None}
    file.write("],\n" + json.dumps(tail).removeprefix("{") + "\n")


def write_jsonl(file: TextIO, predictions: Iterable[Prediction]) -> None:
    for prediction in predictions:
        print(_as_json(prediction), file=file, flush=True)


def write_csv(
    file: TextIO, predictions: Iterable[Prediction], out: Path | None, decides: bool = False
) -> None:
    write_rows(file, [[*CSV_COLUMNS, "decision"] if decides else CSV_COLUMNS])
    write_rows(file, ([for_output(x, file) for x in csv_row(each, out)] for each in predictions))


def csv_row(prediction: Prediction, out: Path | None) -> list[str]:
    label, in_set = (text_cell(text) for text in (prediction.label, "|".join(prediction.set)))
    numbers = (f"{each:.4f}" for each in (prediction.confidence, prediction.unknown))
    decision = [prediction.decision] if prediction.decision else []
    return [path_cell(prediction.path, out), label, *numbers, in_set, *decision]


def write_table(
    file: TextIO, report: SupportReport, predictions: Iterator[Prediction], tally: Tally
) -> None:
    write_report(Group(_support_table(report), *_support_notes(report)), file)
    decision = ["decision"] if any(tally.limits) else []
    labels = ["image", "label", *decision, "prediction set"]
    while rows := list(map(_answer_row, itertools.islice(predictions, ROWS_PER_TABLE))):
        write_report(Group("", Sheet("", labels, ["confidence", "unknown"], rows)), file)
    write_report(Group("", *answer_notes(report, tally)), file)
    if tally.predictions:
        write_report(Group("", _counts_table(report, tally)), file)


def _answer_row(answer: Prediction) -> list[str]:
    texts = answer.path, answer.label, *filter(None, [answer.decision]), ", ".join(answer.set)
    return [*texts, f"{answer.confidence:.2f}", f"{answer.unknown:.2f}"]


def _counts_table(report: SupportReport, tally: Tally) -> Sheet:
    decisions = DECISIONS if any(tally.limits) else ()
    rows = [
        [name, str(tally.labels[name]), *(str(tally.decisions[name, each]) for each in decisions)]
        for name in report.classes
    ]
    return Sheet("", ["class"], ["answers", *decisions], rows)


def answer_notes(report: SupportReport, tally: Tally) -> Iterator[str]:
    if tally.predictions:
        yield (
            f"The sets aim to hold the true class for {100 * report.coverage:g}% of images, "
            f"overall and not for each class. Their mean size is {tally.mean_set_size:.2f}."
        )
        yield "Unknown ranks images by how little they resemble any class; it is not a probability."
    max_error, max_miss = tally.limits
    if tally.predictions and max_error:
        yield (
            f"In at least nine uses of ten, at most {100 * max_error:g}% of the accepted answers "
            "are wrong, if these images are like the ones that you labelled."
        )
    if tally.predictions and max_miss:
        yield f"On average, at most {100 * max_miss:g}% of any class is accepted as another."
    if tally.skipped:
        yield f"Files skipped: {len(tally.skipped)}."


def _support_table(report: SupportReport) -> Sheet:
    rows = []
    for name, each in report.classes.items():
        accuracy = "-" if each.loo_accuracy is None else f"{each.loo_accuracy:.0%}"
        rows.append([name, str(each.count), accuracy, str(len(each.suspect_paths))])
    return Sheet("", ["class"], ["images", "leave-one-out accuracy", "suspects"], rows)


def _support_notes(report: SupportReport) -> Iterator[str]:
    if report.loo_accuracy is not None:
        yield f"Leave-one-out accuracy, as a mean over the classes: {report.loo_accuracy:.0%}."


def _as_json(prediction: Prediction) -> str:
    shown = vars(prediction) | {"content": None}
    return json.dumps({key: value for key, value in shown.items() if value is not None})
