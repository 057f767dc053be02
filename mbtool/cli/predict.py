"""mbtool predict"""

import itertools
import logging
import os
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mbtool.cli.common import Command, common_options
from mbtool.cli.options import adapting, out_option, support_options
from mbtool.cli.styles import take_style
from mbtool.errors import MbtoolError, UsageError

if TYPE_CHECKING:
    from PIL.Image import Image

    from mbtool.inference import Classifier
    from mbtool.inference.answers import Prediction, Skipped
    from mbtool.report.answers import Tally
    from mbtool.workspace import Workspace

log = logging.getLogger(__name__)


@click.command("predict", cls=Command)
@click.argument("run")
@click.argument("queries", nargs=-1, metavar="QUERY...")
@support_options
@click.option(
    "--save",
    metavar="NAME",
    help="Save the classifier under this name, to use later without --support.",
)
@click.option("--strict", is_flag=True, help="Fail, with exit code 1, if any file cannot be read.")
@click.option("--json", is_flag=True, help="Print one JSON document.")
@click.option("--jsonl", is_flag=True, help="Print a line of JSON per image.")
@click.option("--csv", is_flag=True, help="Print CSV that, once corrected, serves as --support.")
@click.option(
    "--html", is_flag=True, help="Print a web page of the images and answers, least sure first."
)
@out_option
@common_options
def command(
    workspace: "Workspace",
    run: str,
    queries: tuple[str, ...],
    support: tuple[Path, ...],
    save: str | None,
    strict: bool,
    out: Path | None,
    **flags: Any,
) -> None:
    """Classify your images, from a few examples of each class.

    Each answer says how sure it is. Give the examples with --support.

    RUN is builtin:photos, builtin:characters, or the name or folder of a run. A QUERY is an
    image, a folder of them, or - for one path per line on stdin.
    """
    from mbtool.inference import load
    from mbtool.inference.classifier import folder_to_save_in
    from mbtool.report.answers import Tally

    style = take_style(flags, ("json", "jsonl", "csv", "html"))
    if not (queries or save):
        raise UsageError("There is nothing to classify.", "Name images or folders after the run.")
    if save:
        folder_to_save_in(workspace, save, False)
    model = load(run, workspace=workspace.root, encoder=flags["encoder"], size=flags["size"])
    model.reader.room = 0  # each image is asked about once
    classifier = model.adapt(*support, **adapting(flags))
    for warning in classifier.report.warnings:
        log.warning("%s", warning)
    if save:
        classifier.save(save)
        log.info("Saved as '%s'. It needs no --support.", save)
    tally = Tally()
    answers = itertools.chain(classifier.report.skipped, classifier.predict(_paths(queries)))
    _write(classifier, tally, answers, style, out, has_queries=bool(queries))
    if queries and not tally.predictions:
        raise MbtoolError("No query could be read as an image.", "Check the paths.")
    if strict and tally.skipped:
        raise MbtoolError(
            f"Files skipped: {len(tally.skipped)}.", "Mend or remove them, or leave out --strict."
        )


def _write(
    classifier: "Classifier",
    tally: "Tally",
    answers: Iterable["Prediction | Skipped"],
    style: str,
    out: Path | None,
    has_queries: bool,
) -> None:
    from mbtool.report import answers as writers
    from mbtool.report import console, contact_sheet, progress

    report, predictions = classifier.report, tally.sift(answers)
    # On one terminal, a bar would garble the results.
    if has_queries and (out or not sys.stdout.isatty()):
        predictions = progress.track(predictions, None, "Classifying")
    with console.results_to(out) as file:
        match style:
            case "json":
                writers.write_json(file, report, predictions, tally)
            case "jsonl":
                writers.write_jsonl(file, predictions)
            case "csv":
                writers.write_csv(file, predictions, out)
            case "html":
                open_image = partial(_image_at, classifier)
                contact_sheet.write_contact_sheet(file, report, predictions, tally, open_image)
            case _:
                writers.write_table(file, report, predictions, tally)


def _paths(queries: Iterable[str]) -> Iterator[str]:
    for query in queries:
        if query == "-":
            lines = (os.fsdecode(line).strip("\ufeff\r\n") for line in sys.stdin.buffer)
            yield from filter(str.strip, lines)
        else:
            yield query


def _image_at(classifier: "Classifier", path: str) -> "Image | None":
    from mbtool.data.images import UnreadableImage, upright
    from mbtool.data.names import from_text

    try:
        return upright(Path(from_text(path)), classifier.learned.support.ranges, path)
    except UnreadableImage:  # it has gone since it was classified
        return None
