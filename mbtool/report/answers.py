"""Predictions as a table, JSON, JSON lines or CSV, each written as they arrive."""

import itertools
import json
import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TextIO

from rich.console import Group

from mbtool.images.boxes import Box, box_cells
from mbtool.inference.answers import Prediction, Skipped, SupportReport
from mbtool.io.csv_writing import path_cell, text_cell, write_rows
from mbtool.report.console import for_output, write_report
from mbtool.report.sheets import Sheet
from mbtool.uncertainty.decisions import DECISIONS, Limits

ROWS_PER_TABLE = 500
CSV_COLUMNS = ("path", "label", "confidence", "unknown", "set")
JSON_KEYS = (
    *("path", "label", "probabilities", "set", "unknown"),
    *("decision", "box", "spot", "heatmap"),
)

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
        file.write((",\n" if index else "\n") + json.dumps(json_object(prediction)))
        file.flush()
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
        print(json.dumps(json_object(prediction)), file=file, flush=True)


def write_csv(
    file: TextIO,
    predictions: Iterable[Prediction],
    classes: Sequence[str],
    out: Path | None,
    extras: Sequence[str] = (),
) -> None:
    """`extras` may name "box" and "heatmap", which then get columns."""
    header = [*CSV_COLUMNS, "decision", *Box._fields * ("box" in extras)]
    header += ["heatmap", "spot_x", "spot_y"] * ("heatmap" in extras)
    header += [text_cell(f"p({name})") for name in classes]
    write_rows(file, [[for_output(cell, file) for cell in header]])
    for each in predictions:
        row = csv_row(each if "box" in extras else replace(each, path=each.name), out)
        row += box_cells(each.box) * ("box" in extras)
        if each.heatmap and each.spot:
            row += [path_cell(each.heatmap, out), *map(str, each.spot)]
        row += [f"{each.probabilities[name]:.4g}" for name in classes]
        write_rows(file, [[for_output(cell, file) for cell in row]])
        file.flush()


def csv_row(prediction: Prediction, out: Path | None) -> list[str]:
    label, in_set = (text_cell(text) for text in (prediction.label, "|".join(prediction.set)))
    numbers = (f"{each:.4f}" for each in (prediction.confidence, prediction.unknown))
    return [path_cell(prediction.path, out), label, *numbers, in_set, prediction.decision or ""]


def write_table(
    file: TextIO, report: SupportReport, lots: Iterable[Iterator[Prediction]], tally: Tally
) -> None:
    """A table ends with each lot, so that no answer waits for a query that has yet to come."""
    write_report(Group(_support_table(report), *_support_notes(report)), file)
    labels = ["image", "label", "decision", "prediction set"]
    for predictions in lots:
        while rows := list(map(_answer_row, itertools.islice(predictions, ROWS_PER_TABLE))):
            write_report(Group("", Sheet("", labels, ["confidence", "unknown"], rows)), file)
            file.flush()
    write_report(Group("", *answer_notes(report, tally)), file)
    if tally.predictions:
        write_report(Group("", _counts_table(report, tally)), file)


def _answer_row(answer: Prediction) -> list[str]:
    texts = answer.name, answer.label, answer.decision or "-", ", ".join(answer.set)
    return [*texts, f"{answer.confidence:.2f}", f"{answer.unknown:.2f}"]


def _counts_table(report: SupportReport, tally: Tally) -> Sheet:
    decisions = list(filter(None, DECISIONS)) if any(tally.limits) else ["unknown"]
    rows = [
        [name, str(tally.labels[name]), *(str(tally.decisions[name, each]) for each in decisions)]
        for name in report.classes
    ]
    return Sheet("", ["class"], ["answers", *decisions], rows)


def answer_notes(report: SupportReport, tally: Tally) -> Iterator[str]:
    if len(report.classes) == 1:
        yield (
            f"There is one class, '{next(iter(report.classes))}'. Unknown ranks images by how "
            "unlike it they are. About 5% of its own images get the decision unknown."
        )
    elif tally.predictions:
        yield (
            f"The sets aim to hold the true class for {100 * report.coverage:g}% of images, "
            f"overall and not for each class. Their mean size is {tally.mean_set_size:.2f}."
        )
        yield (
            "Unknown ranks images by how little they resemble any class; it is not a probability. "
            "Do not trust the label of an image whose decision is unknown."
        )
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


def json_object(prediction: Prediction) -> dict[str, object]:
    values = ((key, getattr(prediction, key)) for key in JSON_KEYS)
    return {key: value for key, value in values if value is not None}
