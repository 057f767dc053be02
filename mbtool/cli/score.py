"""mbtool score"""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from mbtool.cli.classifier_options import ClassifierOptions, classifier_options
from mbtool.cli.common import Command, common_options
from mbtool.cli.output import Style, out_option, output_at, style_options, write_tables
from mbtool.errors import UsageError

if TYPE_CHECKING:
    from mbtool.io.outputs import Output
    from mbtool.workspace import Workspace

Shots = int | Literal["all"]

log = logging.getLogger(__name__)


def _shots(_context: click.Context, _option: click.Parameter, given: str | None) -> list[Shots]:
    words = given.replace(" ", "").split(",") if given else []
    if not all(each == "all" or (each.isdecimal() and int(each)) for each in words):
        raise click.BadParameter("Give numbers of examples, or all, such as 1,5,10,all.")
    return ["all" if each == "all" else int(each) for each in words]


@click.command("score", cls=Command)
@click.argument("runs", nargs=-1, required=True, metavar="RUN...")
@click.argument("labelled", type=click.Path(exists=True, path_type=Path))
@classifier_options
@click.option(
    "--shots",
    callback=_shots,
    metavar="1,5,10,all",
    help="Draw so many examples of each class from LABELLED itself, again and again, and compare "
    "each RUN with logistic regression on its features.",
)
@style_options(
    csv="CSV, with --shots",
    markdown="Markdown tables",
    latex="LaTeX tables, for booktabs",
    html="a web page that adds plots, and any mistakes as pictures",
)
@out_option
@common_options
def command(
    workspace: "Workspace",
    runs: tuple[str, ...],
    labelled: Path,
    options: ClassifierOptions,
    shots: list[Shots],
    style: Style,
    out: Path | None,
    force: bool,
) -> None:
    """Score a classifier on images whose classes you know.

    RUN and --support make the classifier, as for `predict`. LABELLED holds other images: a folder
    with a subfolder per class, or a CSV file of path,label. With --shots, it gives the examples
    too, and several runs may be named.
    """
    from mbtool.report import console, scores

    output = output_at(out, force) if out else None
    if shots:
        _score_curves(workspace, runs, labelled, options, shots, style, output)
        return
    if len(runs) > 1 or style == "csv":
        raise UsageError("Several runs, and --csv, need --shots.", "Add --shots 1,5,10,all.")
    classifier = options.adapt(options.load(runs[0], workspace))
    score = classifier.score(options.labels.source(labelled))
    for each in score.skipped:
        log.warning("Skipped %s: %s.", each.path, each.reason)
    for warning in score.warnings:
        log.warning("%s", warning)
    if style != "html":
        write_tables(style, output, vars(score), [], scores.score_sheets(score), dict)
        return
    with console.results_to(output) as file:
        scores.write_score_page(file, score, classifier.predictor.embedder.ranges)


def _score_curves(
    workspace: "Workspace",
    runs: tuple[str, ...],
    labelled: Path,
    options: ClassifierOptions,
    shots: list[Shots],
    style: Style,
    output: "Output | None",
) -> None:
    from mbtool.report import learning_curves as report

    read = {"labels", "size", "value_range", "encoder", "group"}
    if unused := [name for name, value in vars(options).items() if value and name not in read]:
        name = unused[0].removesuffix("_paths").replace("_", "-")
        raise UsageError(
            f"--shots draws its own examples, and cannot use --{name}.", "Leave one out."
        )
    source, models = options.labels.source(labelled), [options.load(x, workspace) for x in runs]
    curves = [x.learning_curve(source, shots, options.group, options.value_range) for x in models]
    for warning in dict.fromkeys(x for curve in curves for x in curve.warnings):
        log.warning("%s", warning)

    def figures() -> dict[str, bytes]:
        from mbtool.report.figures import as_png

        return dict(as_png(lambda: {"learning curves": report.curve_figure(curves)}))

    tables = report.curve_sheets(curves)
    write_tables(style, output, {"runs": curves}, report.records(curves), tables, figures)
