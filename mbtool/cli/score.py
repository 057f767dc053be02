"""mbtool score"""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mbtool.cli.classifier_options import ClassifierOptions, classifier_options
from mbtool.cli.common import Command, common_options
from mbtool.cli.output import Style, out_option, output_at, style_options

if TYPE_CHECKING:
    from mbtool.workspace import Workspace

log = logging.getLogger(__name__)


@click.command("score", cls=Command)
@click.argument("run")
@click.argument("labelled", type=click.Path(exists=True, path_type=Path))
@classifier_options
@style_options(html="a web page that adds plots, and the mistakes as pictures")
@out_option
@common_options
def command(
    workspace: "Workspace",
    run: str,
    labelled: Path,
    options: ClassifierOptions,
    style: Style,
    out: Path | None,
    force: bool,
) -> None:
    """Score a classifier on images whose classes you know.

    RUN and --support make the classifier, as for `predict`. LABELLED holds other images: a folder
    with a subfolder per class, or a CSV file of path,label.
    """
    from mbtool.report import console, scores, sheets

    output = output_at(out, force) if out else None
    classifier = options.adapt(options.load(run, workspace))
    score = classifier.score(options.labels.source(labelled))
    for each in score.skipped:
        log.warning("Skipped %s: %s.", each.path, each.reason)
    for warning in score.warnings:
        log.warning("%s", warning)
    if style == "json":
        console.print_json(score, output)
        return
    with console.results_to(output) as file:
        if style == "html":
            scores.write_score_page(file, score, classifier.predictor.embedder.ranges)
        else:
            sheets.write_terminal(file, scores.score_sheets(score))
