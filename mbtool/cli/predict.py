"""mbtool predict"""

import importlib.util
import itertools
import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mbtool.cli.classifier_options import ClassifierOptions, Query, classifier_options
from mbtool.cli.common import Command, common_options, gathered
from mbtool.cli.output import Style, output_at, save_or_out_option, style_options
from mbtool.errors import MbtoolError, UsageError

if TYPE_CHECKING:
    from mbtool.inference import Classifier, ImageRef, Model, Outcome, Skipped
    from mbtool.io.outputs import Output
    from mbtool.report.answers import Tally
    from mbtool.workspace import Workspace

Stage = Callable[["Outcome | Skipped"], "Outcome | Skipped"]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Extras:
    """What is to be made beside the answers, and the cluster that is to compute them."""

    sort_into: Path | None
    link: bool
    heatmaps: Path | None
    features: Path | None
    regions: Path | None
    dask: str | None

    def check(self, out: Path | None) -> None:
        if self.link and not self.sort_into:
            raise UsageError("--link works only with --sort-into.", "Add --sort-into DIR.")
        files = [each.resolve() for each in (out, self.features, self.regions) if each]
        if len({*files}) < len(files):
            cause = "Two of --out, --features and --regions name the same file."
            raise UsageError(cause, "Give each its own.")
        if self.dask and not importlib.util.find_spec("distributed"):
            raise UsageError("--dask needs Dask.", "Install it: pip install 'mbtool[dask]'.")

    def check_model(self, model: "Model") -> None:
        if self.heatmaps and not model.embedder.patch_width:
            cause = f"'{model.run.name}' has no patches to draw heat maps from."
            raise UsageError(cause, "Give the examples to builtin:photos or builtin:photos-large.")
        if self.features and not model.embedder.encoding:
            cause = f"'{model.run.name}' has no pretrained encoder to take features from."
            raise UsageError(cause, "Use a built-in run, or `prepare --encoder RUN`.")
        if self.dask and not model.is_layered:
            cause = f"'{model.run.name}' cannot be sent to a cluster."
            raise UsageError(cause, "Use a built-in run, or TAML trained on an encoder's layers.")


@click.command("predict", cls=Command)
@click.argument("run")
@click.argument("queries", nargs=-1, metavar="QUERY...")
@classifier_options
@click.option(
    "--save",
    metavar="NAME",
    help="Save the classifier under this name, with its examples and its settings.",
)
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
    "--regions",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE.csv",
    help="With one class, write the flagged images' unusual regions as a table of boxes, which "
    "another classifier takes as its QUERY.",
)
@click.option(
    "--dask",
    metavar="ADDRESS",
    help="Spread the images over the Dask cluster whose scheduler has this address.",
)
@gathered("extras", Extras)
@click.option(
    "--strict",
    is_flag=True,
    help="Fail, with exit code 1, if any file cannot be read, or the images have drifted.",
)
@style_options(
    jsonl="a line of JSON per image",
    csv="CSV that, once corrected, serves as --support",
    html="a web page of the images and answers, least sure first",
)
@save_or_out_option
@common_options
def command(
    workspace: "Workspace",
    run: str,
    queries: tuple[str, ...],
    options: ClassifierOptions,
    save: str | None,
    extras: Extras,
    strict: bool,
    style: Style,
    out: Path | None,
    force: bool,
) -> None:
    """Classify your images, from a few examples of each class.

    Each answer says how sure it is. Give the examples with --support.

    RUN is builtin:photos, builtin:photos-large, builtin:characters, the name or folder of a run, or
    a bundle. A QUERY is an image, a folder of them, a CSV file with a column of paths and any
    boxes, or - for one path per line on stdin.
    """
    from mbtool.images.queries import is_table
    from mbtool.report.answers import DRIFTED, Tally

    output = output_at(out, force) if out else None
    features = output_at(extras.features, force) if extras.features else None
    regions = output_at(extras.regions, force) if extras.regions else None
    if not (queries or save):
        raise UsageError("There is nothing to classify.", "Name images or folders after the run.")
    if force and not (save or out or features or regions):
        raise UsageError("--force has nothing to replace.", "Add --save NAME or --out FILE.")
    extras.check(out)
    named = [options.labels.source(each) for each in queries if each != "-"]
    is_streamed = not (extras.sort_into or out or extras.dask)
    lots = options.lots(queries) if is_streamed else [list(options.images(queries))]
    for folder in filter(None, (extras.sort_into, extras.heatmaps)):
        _check_apart(folder, named if is_streamed else itertools.chain(*lots), options)
    model = options.load(run, workspace)
    extras.check_model(model)
    if save:
        model.check_can_save(save, force)
    listed = _in_tables(named)
    columns = ["heatmap"] * bool(extras.heatmaps) + ["box"] * any(each.box for each in listed)
    if extras.sort_into and "box" in columns:
        raise UsageError("Parts of images cannot be sorted.", "Write a table, with --csv.")
    classifier = options.adapt(model, lists_skipped=False)  # the tally lists them with the queries
    if extras.dask and classifier.predictor.options.group:
        raise UsageError("A cluster cannot answer for groups.", "Leave out --dask.")
    if regions and not (classifier.report.dial and model.embedder.patch_width):
        cause = "Only a detector with patches finds regions."
        raise UsageError(cause, "Give examples of one class to builtin:photos.")
    if save:
        classifier.save(save, force)
        log.info("Saved as '%s'. It needs no --support.", save)
    tally = Tally(classifier.predictor.options.limits, classifier.watch())
    # A progress bar would garble results that go to the same terminal.
    is_tracked = bool(out or extras.sort_into or not (sys.stdout.isatty() or "-" in queries))
    with ExitStack() as files:
        stages = _stages(classifier, files, features, regions, extras.heatmaps)
        answers = (_answers(classifier, lot, stages, is_tracked, extras) for lot in lots)
        if extras.sort_into:
            (kept,) = map(list, answers)
            tally.folders = classifier.sort_into(extras.sort_into, kept, extras.link)
            log.info("Sorted %d images into %s.", sum(tally.folders.values()), extras.sort_into)
            answers = (iter(each) for each in [kept])
        _write(classifier, tally, answers, style, columns, output, listed, "-" in queries)
    is_empty = not (listed or tally.skipped) and all(map(is_table, queries))
    if is_empty and queries:
        log.warning("The table has no rows, so there are no answers.")
    if queries and not (tally.predictions or is_empty):
        raise MbtoolError("No query could be read as an image.", "Check the paths.")
    if tally.drift and tally.drift.found:
        cause, remedy = " ".join([DRIFTED, *tally.drift.reasons]), "Find the cause, or check again."
        if strict:
            raise MbtoolError(cause, remedy)
        log.warning("%s %s", cause, remedy)
    if strict and tally.skipped:
        raise MbtoolError(
            f"Files skipped: {len(tally.skipped)}.", "Mend or remove them, or leave out --strict."
        )


def _check_apart(folder: Path, queries: Iterable[Query], options: ClassifierOptions) -> None:
    from mbtool.images.sorting import check_apart

    check_apart(folder, (each.path for each in queries), "queries")
    check_apart(folder, filter(os.path.isdir, options.support), "labelled examples")


def _in_tables(named: Iterable[os.PathLike[str]]) -> list["ImageRef"]:
    from mbtool.images.queries import images_in, is_table

    return list(images_in([each for each in named if is_table(each)]))


def _stages(
    classifier: "Classifier",
    files: ExitStack,
    features: "Output | None",
    regions: "Output | None",
    heatmaps: Path | None,
) -> list[Stage]:
    """What each answer passes through on its way to the output."""
    from mbtool.report.detections import regions_file
    from mbtool.report.feature_file import feature_file
    from mbtool.report.heatmaps import Heatmaps

    stages: list[Stage] = []
    if features:
        stages.append(files.enter_context(feature_file(features)))
    if regions:
        stages.append(files.enter_context(regions_file(regions)))
    if heatmaps and (maps := Heatmaps.of(classifier.predictor.embedder)):
        stages.append(partial(maps.written, folder=heatmaps))
    return stages


def _answers(
    classifier: "Classifier",
    lot: list[Query],
    stages: list[Stage],
    is_tracked: bool,
    extras: Extras,
) -> Iterator["Outcome | Skipped"]:
    from mbtool.process.progress import track

    if extras.dask:
        from mbtool.export.cluster import predict_on

        answers = predict_on(extras.dask, classifier, lot, bool(extras.features))
    else:
        answers = classifier.predict(lot, features=bool(extras.features))
    for stage in stages:
        answers = map(stage, answers)
    return track(answers, None, "Classifying") if is_tracked else answers


def _write(
    classifier: "Classifier",
    tally: "Tally",
    lots: Iterable[Iterator["Outcome | Skipped"]],
    style: Style,
    columns: list[str],
    out: "Output | None",
    listed: list["ImageRef"],
    is_awaited: bool,
) -> None:
    """A caller that awaits each answer gets a line for an unreadable file too."""
    from mbtool.images.reference import columns_among
    from mbtool.report import answers as writers
    from mbtool.report import console, contact_sheet
    from mbtool.report.heatmaps import Heatmaps

    report = classifier.report
    sifted = map(tally.sift, itertools.chain([iter(report.skipped)], lots))
    predictions = itertools.chain.from_iterable(sifted)
    lines: Iterable[Outcome | Skipped] = predictions
    if is_awaited:
        lines = itertools.chain(
            tally.sift(report.skipped), tally.noting(itertools.chain.from_iterable(lots))
        )
    with console.results_to(out) as file:
        match style:
            case "json":
                writers.write_json(file, report, predictions, tally)
            case "jsonl":
                writers.write_jsonl(file, lines)
            case "csv":
                writers.write_csv(
                    file,
                    lines,
                    classifier.classes,
                    out.path if out else None,
                    columns,
                    columns_among(listed),
                )
            case "html":
                embedder = classifier.predictor.embedder
                pictures = embedder.ranges, Heatmaps.of(embedder)
                contact_sheet.write_contact_sheet(file, report, predictions, tally, *pictures)
            case _:
                writers.write_table(file, report, sifted, tally)
