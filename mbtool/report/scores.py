"""What `score` shows: tables, and a page that adds plots and the mistakes."""

import base64
from functools import partial
from typing import TextIO

from mbtool.images.thumbnails import inline_thumbnail
from mbtool.images.value_ranges import ValueRanges
from mbtool.inference.dial import Dial
from mbtool.inference.score import Score
from mbtool.report.detections import dial_notes, dial_sheet
from mbtool.report.sheets import Sheet, write_page

MOST_CONFUSED_CLASSES = 30  # a larger confusion matrix would be unreadable
MOST_MISTAKES = 1000


def score_sheets(score: Score) -> list[Sheet]:
    if score.dial:
        return [_of_one_class(score, score.dial), dial_sheet(score.dial)]
    sheets = _of_known_classes(score) if score.count else []
    rows = [[_percent(x) for x in vars(each).values()] for each in score.acceptance]
    headers = ["--max-error", "accepted", "wrong among those", "most missed of a class"]
    notes = []
    if strangers := score.strangers:
        notes.append(
            f"{strangers.count} images are of classes that the classifier lacks. It calls "
            f"{strangers.called_unknown:.0%} of them unknown; any that it accepts count as wrong."
        )
    return [*sheets, Sheet("Accepted share against error", [], headers, rows, notes)]


def write_score_page(file: TextIO, score: Score, ranges: ValueRanges) -> None:
    from mbtool.report.figures import as_png
    from mbtool.report.score_figure import score_figure

    (plots,) = as_png(lambda: {"plots": score_figure(score)}).values()
    write_page(
        file,
        "score.html",
        score=score,
        sheets=score_sheets(score),
        plots=base64.b64encode(plots).decode(),
        mistakes=score.mistakes[:MOST_MISTAKES],
        thumbnail=partial(inline_thumbnail, ranges=ranges),
    )


def _of_one_class(score: Score, dial: Dial) -> Sheet:
    rows, notes = [], list(dial_notes(dial))
    if strangers := score.strangers:
        rows.append([score.classes[0], str(score.count), _percent(strangers.others_called_unknown)])
        rows.append(["All others", str(strangers.count), _percent(strangers.called_unknown)])
        notes += [f"The AUROC of unknown is {strangers.auroc:.3f}."] if score.count else []
    return Sheet("Scores for one class", ["truth"], ["images", "flagged"], rows, notes)


def _of_known_classes(score: Score) -> list[Sheet]:
    overall = [
        ["Accuracy", _with_interval(score.accuracy, score.accuracy_interval)],
        ["Balanced accuracy", _percent(score.balanced_accuracy)],
        ["NLL", f"{score.nll:.3f}"],
        ["ECE", f"{score.ece:.3f}"],
        ["Coverage of the sets", _percent(score.coverage)],
    ]
    by_class = [
        [
            name,
            str(each.count),
            _with_interval(each.precision, each.precision_interval),
            _with_interval(each.recall, each.recall_interval),
        ]
        for name, each in score.per_class.items()
    ]
    note = "The ranges are exact 95% intervals, if the images were drawn at random."
    sheets = [
        Sheet(f"Scores on {score.count:,} images", ["score"], ["value"], overall, [note]),
        Sheet("By class", ["class"], ["images", "precision", "recall"], by_class),
    ]
    if len(score.classes) <= MOST_CONFUSED_CLASSES:
        rows = [[x, *map(str, row)] for x, row in zip(score.classes, score.confusion, strict=True)]
        sheets.append(Sheet("Confusion: a column for each answer", ["truth"], score.classes, rows))
    return sheets


def _with_interval(share: float | None, interval: tuple[float, float] | None) -> str:
    return "{} ({} to {})".format(*map(_percent, (share, *interval))) if interval else "-"


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"
