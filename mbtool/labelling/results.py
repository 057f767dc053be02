"""What a labelling project gives: a table of answers, a saved classifier, and sorted folders."""

import io
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from mbtool.errors import UsageError
from mbtool.inference import Prediction
from mbtool.inference.saving import SUPPORT_FILE
from mbtool.inference.sorting import check_apart, sort_answers
from mbtool.io.csv_writing import write_rows
from mbtool.labelling.project import Project
from mbtool.names import as_text, from_text
from mbtool.report.answers import CSV_COLUMNS, csv_row
from mbtool.report.checks import write_check_page


def answers_csv(project: Project) -> bytes:
    """The answers as `predict --csv` writes them, with the user's own labels marked as checked."""
    rows = ([*csv_row(each, None), "yes" * own] for each, own in _answers(project))
    return _for_spreadsheets([[*CSV_COLUMNS, "decision", "checked"], *rows])


def labels_csv(project: Project) -> bytes:
    """The labels of this project's images, with absolute paths that work from any folder."""
    project.catch_up()
    keys = project.pictures.by_key.keys() - project.replaced
    return _for_spreadsheets(project.labels.with_full_paths(keys))


def check_page(project: Project) -> str:
    project.catch_up()
    if not (report := project.check.report(project.limits)):
        raise UsageError("No check has been finished.", "Start one, and judge its whole sample.")
    write_check_page(text := io.StringIO(), report)
    return text.getvalue()


def save(project: Project, name: str, force: bool) -> str:
    """Save the classifier under this name, and return the path of its folder."""
    project.catch_up()
    if project.check.is_done:  # its verdicts are saved too, and hold only once all images are read
        project.final_guesses()
    classifier, folder = project.classifier(), project.model.workspace.run_folder(name)
    if not force and (folder / SUPPORT_FILE).exists():
        cause = f"A classifier named '{name}' is already saved."
        raise UsageError(cause, "Choose another name, or tick the box to replace it.")
    classifier.save(name, force)
    return as_text(folder.resolve())


def sort_folder(project: Project, folder: str, link: bool) -> dict[str, object]:
    if not folder.strip():
        raise UsageError("No folder was named.", "Name one, such as sorted.")
    try:
        target = Path(folder).expanduser()
        target.resolve()
    except (RuntimeError, ValueError) as error:  # no such user, a loop of links, or a NUL
        cause = f"'{as_text(folder)}' cannot name a folder."
        raise UsageError(cause, "Name one such as sorted, or give a full path.") from error
    answers, classifier = [each for each, _ in _answers(project)], project.classifier()
    check_apart(target, project.images, "images")
    check_apart(target, filter(os.path.isdir, project.sources), "labelled examples")
    weights = project.check.weights
    verdicts = {path: weights[from_text(path)] for path in project.check.verdicts()}
    counts = sort_answers(target, answers, classifier.support, project.model.reader, link, verdicts)
    return {"folder": as_text(target.resolve()), "counts": counts}


def _for_spreadsheets(rows: Iterable[Sequence[str]]) -> bytes:
    """Without a byte order mark, Excel would take UTF-8 for a local encoding."""
    write_rows(text := io.StringIO(), rows)
    return text.getvalue().encode("utf-8-sig")


def _answers(project: Project) -> Iterator[tuple[Prediction, bool]]:
    """Yield each readable image's answer, and whether it is the user's own and not a guess."""
    guesses = project.final_guesses()
    decisions, classes = guesses.decisions(project.limits), guesses.support.classes
    for picture in (each for each in project.pictures.all if each.in_folder and each.read):
        path, label, mark = (
            as_text(picture.key),
            project.label_of(picture),
            project.standing_mark_of(picture),
        )
        content = picture.read.content if picture.read else ""
        if label:
            yield Prediction(path, label, {label: 1.0}, [label], 0.0, "accept", content), True
        elif mark and mark.how != "skipped":  # none of the classes
            yield Prediction(path, "", {"": 1.0}, [], 1.0, "unknown", content), True
        else:
            row, unknown = guesses.probabilities[picture.id], float(guesses.unknown[picture.id])
            ranked = np.argsort(-row, kind="stable")
            in_set = [classes[n] for n in ranked if guesses.in_set[picture.id, n]]
            by_class, decision = dict(zip(classes, row, strict=True)), str(decisions[picture.id])
            yield Prediction(path, in_set[0], by_class, in_set, unknown, decision, content), False
