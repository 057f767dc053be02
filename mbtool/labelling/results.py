"""What a labelling project gives: a table of answers, a saved classifier, and sorted folders."""

import io
import logging
import os
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, count
from logging.handlers import BufferingHandler
from pathlib import Path

from mbtool.errors import UsageError
from mbtool.images.folders import files_under
from mbtool.images.sorting import check_apart
from mbtool.images.sources import spelled_as
from mbtool.inference import Classifier, Detection, Detector, Label, Outcome, Prediction, Predictor
from mbtool.io.csv_writing import write_rows
from mbtool.labelling.project import Project
from mbtool.labelling.snapshot import Snapshot
from mbtool.names import as_text
from mbtool.report.answers import csv_columns, csv_row
from mbtool.report.checks import write_check_page
from mbtool.runs.run import is_saved_classifier
from mbtool.workspace import name_from


def answers_csv(project: Project) -> bytes:
    """The answers as `predict --csv` writes them, with the user's own labels marked as checked."""

    snapshot, predictor = project.final()
    is_detector = isinstance(predictor, Detector)

    def row_of(answer: Outcome | Label) -> list[str]:
        if isinstance(answer, Label):
            path, name = answer.image.name, answer.name
            plain = Prediction(
                path,
                name,
                {name: 1.0},
                [name] * bool(name),
                float(not name),
                "accept" if name else "unknown",
            )
            return [*row_of(plain)[:-1], "yes"]
        if is_detector and isinstance(answer, Prediction):
            decision = "flag" if answer.decision == "unknown" else "accept"
            answer = Detection(answer.path, predictor.classes[0], answer.unknown, decision)
        return [*csv_row(answer, None), ""]

    rows = map(row_of, _answers(project, snapshot, predictor))
    return _for_spreadsheets([[*csv_columns(predictor.classes), "checked"], *rows])


def labels_csv(project: Project) -> bytes:
    """The labels of this project's images, with absolute paths that work from any folder."""
    project.catch_up()
    with project.lock:
        keys = project.folder.by_key.keys() - project.marks.replaced
        return _for_spreadsheets(project.marks.file.with_full_paths(keys))


def check_page(project: Project) -> str:
    project.catch_up()
    with project.lock:
        report = project.check.report(project.options)
    if not report:
        raise UsageError("No check has been finished.", "Start one, and judge its whole sample.")
    write_check_page(text := io.StringIO(), report)
    return text.getvalue()


def save(project: Project, name: str, force: bool) -> str:
    """Save the classifier under this name, and return the path of its folder."""
    # A check's verdicts are saved too, and are known to hold only once all images are read.
    _, predictor = project.final(needs_every_image=bool(project.check.weights))
    folder = project.model.workspace.run_folder(name)
    if not force and is_saved_classifier(folder):
        cause = f"A classifier named '{name}' is already saved."
        raise UsageError(cause, "Choose another name, or tick the box to replace it.")
    Classifier(predictor).save(name, force)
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
    snapshot, predictor = project.final()
    check_apart(target, project.images, "images")
    check_apart(target, filter(os.path.isdir, project.sources), "labelled examples")
    with _warnings_heard() as warnings:
        own = Classifier(predictor).sort_into(target, _answers(project, snapshot, predictor), link)
    # The folders may also hold the copies of an earlier sort, or the user's own files.
    counts = {name: sum(1 for _ in files_under(target / name)) for name in own}
    return {"folder": as_text(target.resolve()), "counts": counts, "warnings": warnings}


def finish(project: Project) -> dict[str, object]:
    """Sort the folder, and save the classifier under a name that is free."""
    sorted_into = sort_folder(project, "sorted", link=False)
    stem, taken = (
        name_from(as_text(Path(project.images[0]).resolve().name)),
        project.model.workspace.run_names(),
    )
    name = next(x for x in chain([stem], (f"{stem}-{n}" for n in count(2))) if x not in taken)
    return sorted_into | {"name": name, "saved": save(project, name, force=False)}


@contextmanager
def _warnings_heard() -> Iterator[list[str]]:
    """Collect what this thread logs as warnings, which would otherwise reach only the terminal."""
    handler, heard, logger = BufferingHandler(sys.maxsize), list[str](), logging.getLogger("mbtool")
    handler.setLevel(logging.WARNING)
    logger.addHandler(handler)
    try:
        yield heard
    finally:
        logger.removeHandler(handler)
        heard += [x.getMessage() for x in handler.buffer if x.thread == threading.get_ident()]


def _for_spreadsheets(rows: Iterable[Sequence[str]]) -> bytes:
    """Without a byte order mark, Excel would take UTF-8 for a local encoding."""
    write_rows(text := io.StringIO(), rows)
    return text.getvalue().encode("utf-8-sig")


def _answers(project: Project, snapshot: Snapshot, predictor: Predictor) -> list[Outcome | Label]:
    """Each readable image's mark if it has one, and otherwise the classifier's answer."""
    marks, examples = project.marks, predictor.training.examples

    def own_or(guess: Outcome) -> Outcome | Label:
        picture = pictures[guess.image.path]
        if (mark := marks.standing(picture)) and mark.how != "skipped":
            label = Label.weighing(picture.image, mark.label, marks.file.weights[picture.key])
            return spelled_as(examples.classes, [label])[0]
        given = examples.label_of(picture.image, guess.content) if picture.given else None
        return given._replace(image=picture.image) if given else accepted.get(picture.id, guess)

    accepted = project.job.progress(snapshot).accepted
    pictures = {each.key: each for each in snapshot.inputs.listed}
    with project.lock:
        return list(map(own_or, predictor.outcomes(snapshot.answers_in_order())))
