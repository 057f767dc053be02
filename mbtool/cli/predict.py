"""mbtool predict"""

import itertools
import logging
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mbtool.cli.common import Command, common_options
from mbtool.cli.options import (
    adapting,
    limit_options,
    model_named,
    query_paths,
    save_or_out_option,
    support_options,
    unlabelled_option,
)
from mbtool.cli.styles import take_style
from mbtool.errors import MbtoolError, UsageError
from mbtool.images.label_source import LabelSource

if TYPE_CHECKING:
    from mbtool.inference import Classifier
    from mbtool.inference.answers import Prediction, Skipped
    from mbtool.report.answers import Tally
    from mbtool.workspace import Workspace

log = logging.getLogger(__name__)


@click.command("predict", cls=Command)
@click.argument("run")
@click.argument("queries", nargs=-1, metavar="QUERY...")
@support_options
@unlabelled_option
@click.option(
    "--save",
    metavar="NAME",
    help="Save the classifier under this name, with its examples and its settings.",
)
@limit_options
@click.option(
    "--sort-into",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Copy each image into DIR/CLASS/, or into DIR/_review/ or DIR/_unknown/ if its answer "
    "is not accepted.",
)
@click.option("--link", is_flag=True, help="With --sort-into, make symbolic links, not copies.")
@click.option("--strict", is_flag=True, help="Fail, with exit code 1, if any file cannot be read.")
@click.option("--json", is_flag=True, help="Print one JSON document.")
@click.option("--jsonl", is_flag=True, help="Print a line of JSON per image.")
@click.option("--csv", is_flag=True, help="Print CSV that, once corrected, serves as --support.")
@click.option(
    "--html", is_flag=True, help="Print a web page of the images and answers, least sure first."
)
@save_or_out_option
@common_options
def command(
    workspace: "Workspace",
    run: str,
    queries: tuple[str, ...],
    support: tuple[LabelSource, ...],
    save: str | None,
    sort_into: Path | None,
    strict: bool,
    out: Path | None,
    **flags: Any,
) -> None:
    """Classify your images, from a few examples of each class.

    Each answer says how sure it is. Give the examples with --support.

    RUN is builtin:photos, builtin:photos-large, builtin:characters, or the name or folder of a run.
    A QUERY is an image, a folder of them, or - for one path per line on stdin.
    """
    from mbtool.inference.saving import folder_to_save_in
    from mbtool.inference.sorting import check_apart
    from mbtool.progress import track
    from mbtool.report.answers import Tally

    style = take_style(flags, ("json", "jsonl", "csv", "html"))
    if not (queries or save):
        raise UsageError("There is nothing to classify.", "Name images or folders after the run.")
    if flags["link"] and not sort_into:
        raise UsageError("--link works only with --sort-into.", "Add --sort-into DIR.")
    if flags["force"] and not (save or out):
        raise UsageError("--force has nothing to replace.", "Add --save NAME or --out FILE.")
    if save:
        folder_to_save_in(workspace, save, flags["force"])
    if sort_into:
        queries = tuple(query_paths(queries))
        check_apart(sort_into, queries, "queries")
        check_apart(sort_into, filter(os.path.isdir, support), "labelled examples")
    model = model_named(run, workspace, flags)
    model.reader.room = 0  # each image is read once, so a cache would only waste memory
    classifier = model.adapt(*support, **adapting(flags))
    for warning in classifier.report.warnings:
        log.warning("%s", warning)
    if save:
        classifier.save(save, flags["force"])
        log.info("Saved as '%s'. It needs no --support.", save)
    tally = Tally(classifier.support.choices.limits)
    answers: Iterable[Prediction | Skipped] = classifier.predict(query_paths(queries))
    # A progress bar would garble results that go to the same terminal.
    if queries and (out or sort_into or not sys.stdout.isatty()):
        answers = track(answers, None, "Classifying")
    if sort_into:
        answers = list(answers)
        tally.folders = classifier.sort_into(sort_into, answers, flags["link"])
        log.info("Sorted %d images into %s.", sum(tally.folders.values()), sort_into)
    answers = itertools.chain(classifier.report.skipped, answers)
    _write(classifier, tally, answers, style, out)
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
) -> None:
    from mbtool.report import answers as writers
    from mbtool.report import console, contact_sheet

    report, predictions = classifier.report, tally.sift(answers)
    with console.results_to(out) as file:
        match style:
            case "json":
                writers.write_json(file, report, predictions, tally)
            case "jsonl":
                writers.write_jsonl(file, predictions)
            case "csv":
                writers.write_csv(file, predictions, out, decides=any(tally.limits))
            case "html":
                ranges = classifier.support.ranges
                contact_sheet.write_contact_sheet(file, report, predictions, tally, ranges)
            case _:
                writers.write_table(file, report, predictions, tally)
