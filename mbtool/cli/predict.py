"""mbtool predict"""

import importlib.util
import itertools
import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mbtool.cli.common import Command, common_options
from mbtool.cli.options import (
    Query,
    adapting,
    limit_options,
    model_named,
    query_lots,
    query_paths,
    save_or_out_option,
    support_options,
    unlabelled_option,
)
from mbtool.cli.styles import take_style
from mbtool.errors import MbtoolError, UsageError
from mbtool.images.label_source import LabelSource

if TYPE_CHECKING:
    from mbtool.inference import Classifier, Model, Prediction, Skipped
    from mbtool.report.answers import Tally
    from mbtool.workspace import Workspace

Lot = list[Query]
Stage = Callable[["Prediction | Skipped"], "Prediction | Skipped"]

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
    help="Copy each image into DIR/CLASS/, into DIR/_unknown/ if it is unlike every class, or into "
    "DIR/_review/ if a limit does not accept its answer.",
)
@click.option("--link", is_flag=True, help="With --sort-into, make symbolic links, not copies.")
@click.option(
    "--heatmaps",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Write a picture of each image into DIR, with its unusual parts in yellow and red.",
)
@click.option(
    "--features",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE.npz",
    help="Write the images' paths and features into this file, for other tools.",
)
@click.option(
    "--dask",
    metavar="ADDRESS",
    help="Spread the images over the Dask cluster whose scheduler has this address.",
)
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

    RUN is builtin:photos, builtin:photos-large, builtin:characters, the name or folder of a run, or
    a bundle. A QUERY is an image, a folder of them, a CSV file with a column of paths and any
    boxes, or - for one path per line on stdin.
    """
    from mbtool.report.answers import Tally

    style = take_style(flags, ("json", "jsonl", "csv", "html"))
    _check_options(queries, save, sort_into, out, flags)
    lots: Iterable[Lot] = query_lots(queries)
    if sort_into or out or flags["dask"]:  # then nothing is gained by answering line by line
        lots = [list(query_paths(queries))]
    for folder in filter(None, (sort_into, flags["heatmaps"])):
        _check_apart(folder, lots if isinstance(lots, list) else [[*queries]], support)
    model = model_named(run, workspace, flags)
    _check_run(model, flags)
    if save:
        model.check_can_save(save, flags["force"])
    extras = ["heatmap"] * bool(flags["heatmaps"]) + ["box"] * _have_boxes(queries)
    if sort_into and "box" in extras:
        raise UsageError("Parts of images cannot be sorted.", "Write a table, with --csv.")
    classifier = model.adapt(*support, **adapting(flags))
    for warning in classifier.report.warnings:
        log.warning("%s", warning)
    if len(classifier.classes) == 1 and support:
        log.info("With one class, '%s', the answer is in `decision`.", classifier.classes[0])
    if save:
        classifier.save(save, flags["force"])
        log.info("Saved as '%s'. It needs no --support.", save)
    tally = Tally(classifier.predictor.options.limits)
    # A progress bar would garble results that go to the same terminal.
    is_tracked = bool(out or sort_into or not (sys.stdout.isatty() or "-" in queries))
    with ExitStack() as files:
        stages = _stages(classifier, files, flags)
        answers = (_answers(classifier, lot, stages, is_tracked, flags) for lot in lots)
        if sort_into:
            (kept,) = map(list, answers)
            tally.folders = classifier.sort_into(sort_into, kept, flags["link"])
            log.info("Sorted %d images into %s.", sum(tally.folders.values()), sort_into)
            answers = (iter(each) for each in [kept])
        _write(classifier, tally, answers, style, extras, out)
    if queries and not tally.predictions:
        raise MbtoolError("No query could be read as an image.", "Check the paths.")
    if strict and tally.skipped:
        raise MbtoolError(
            f"Files skipped: {len(tally.skipped)}.", "Mend or remove them, or leave out --strict."
        )


def _check_options(
    queries: tuple[str, ...],
    save: str | None,
    sort_into: Path | None,
    out: Path | None,
    flags: dict[str, Any],
) -> None:
    from mbtool.io.outputs import check_no_input, check_replaceable

    if not (queries or save):
        raise UsageError("There is nothing to classify.", "Name images or folders after the run.")
    if flags["link"] and not sort_into:
        raise UsageError("--link works only with --sort-into.", "Add --sort-into DIR.")
    if flags["force"] and not (save or out or flags["features"]):
        raise UsageError("--force has nothing to replace.", "Add --save NAME or --out FILE.")
    if features := flags["features"]:
        if out and out.resolve() == features.resolve():
            raise UsageError("--features and --out name the same file.", "Give each its own.")
        check_no_input(features, queries)
        check_replaceable(features)
    if flags["dask"] and not importlib.util.find_spec("distributed"):
        raise UsageError("--dask needs Dask.", "Install it: pip install 'mbtool[dask]'.")


def _check_apart(folder: Path, lots: Iterable[Lot], support: tuple[LabelSource, ...]) -> None:
    from mbtool.images.sorting import check_apart
    from mbtool.inference import ImageRef

    paths = (
        each.path if isinstance(each, ImageRef) else each
        for lot in lots
        for each in lot
        if each != "-"
    )
    check_apart(folder, paths, "queries")
    check_apart(folder, filter(os.path.isdir, support), "labelled examples")


def _check_run(model: "Model", flags: dict[str, Any]) -> None:
    if flags["heatmaps"] and not model.embedder.patch_width:
        cause = f"'{model.run.name}' has no patches to draw heat maps from."
        raise UsageError(cause, "Give the examples to builtin:photos or builtin:photos-large.")
    if flags["features"] and not model.embedder.encoding:
        cause = f"'{model.run.name}' has no pretrained encoder to take features from."
        raise UsageError(cause, "Use a built-in run, or `prepare --encoder RUN`.")
    if flags["dask"] and not model.is_layered:
        cause = f"'{model.run.name}' cannot be sent to a cluster."
        raise UsageError(cause, "Use a built-in run, or TAML trained on an encoder's layers.")


def _have_boxes(queries: tuple[str, ...]) -> bool:
    from mbtool.images.queries import images_in, is_table

    tables = list(query_paths(each for each in queries if is_table(each)))
    return any(each.box for each in images_in(tables))


def _stages(classifier: "Classifier", files: ExitStack, flags: dict[str, Any]) -> list[Stage]:
    """What each answer passes through on its way to the output."""
    from mbtool.report.feature_file import feature_file
    from mbtool.report.heatmaps import Heatmaps

    stages: list[Stage] = []
    if flags["features"]:
        stages.append(files.enter_context(feature_file(flags["features"])))
    if flags["heatmaps"] and (heatmaps := Heatmaps.of(classifier.predictor.embedder)):
        stages.append(partial(heatmaps.written, folder=flags["heatmaps"]))
    return stages


def _answers(
    classifier: "Classifier", lot: Lot, stages: list[Stage], is_tracked: bool, flags: dict[str, Any]
) -> Iterator["Prediction | Skipped"]:
    from mbtool.process.progress import track

    if flags["dask"]:
        from mbtool.export.cluster import predict_on

        answers = predict_on(flags["dask"], classifier, lot, bool(flags["features"]))
    else:
        answers = classifier.predict(lot, features=bool(flags["features"]))
    for stage in stages:
        answers = map(stage, answers)
    return track(answers, None, "Classifying") if is_tracked else answers


def _write(
    classifier: "Classifier",
    tally: "Tally",
    lots: Iterable[Iterator["Prediction | Skipped"]],
    style: str,
    extras: list[str],
    out: Path | None,
) -> None:
    from mbtool.report import answers as writers
    from mbtool.report import console, contact_sheet
    from mbtool.report.heatmaps import Heatmaps

    report = classifier.report
    sifted = map(tally.sift, itertools.chain([iter(report.skipped)], lots))
    predictions = itertools.chain.from_iterable(sifted)
    with console.results_to(out) as file:
        match style:
            case "json":
                writers.write_json(file, report, predictions, tally)
            case "jsonl":
                writers.write_jsonl(file, predictions)
            case "csv":
                writers.write_csv(file, predictions, classifier.classes, out, extras)
            case "html":
                embedder = classifier.predictor.embedder
                pictures = embedder.ranges, Heatmaps.of(embedder)
                contact_sheet.write_contact_sheet(file, report, predictions, tally, *pictures)
            case _:
                writers.write_table(file, report, sifted, tally)
