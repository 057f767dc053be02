"""mbtool score"""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mbtool.cli.common import Command, common_options
from mbtool.cli.options import (
    adapting,
    label_reading,
    limit_options,
    model_named,
    out_option,
    support_options,
    unlabelled_option,
)
from mbtool.cli.styles import take_style
from mbtool.images.label_source import LabelSource

if TYPE_CHECKING:
    from mbtool.workspace import Workspace

log = logging.getLogger(__name__)


@click.command("score", cls=Command)
@click.argument("run")
@click.argument("labelled", type=click.Path(exists=True, path_type=Path))
@support_options
@unlabelled_option
@limit_options
@click.option("--json", is_flag=True, help="Print one JSON document.")
@click.option(
    "--html", is_flag=True, help="Print a web page that adds plots, and the mistakes as pictures."
)
@out_option
@common_options
def command(
    workspace: "Workspace",
    run: str,
    labelled: Path,
    support: tuple[LabelSource, ...],
    out: Path | None,
    **flags: Any,
) -> None:
    """Score a classifier on images whose classes you know.

    RUN and --support make the classifier, as for `predict`. LABELLED holds other images: a folder
    with a subfolder per class, or a CSV file of path,label.
    """
    from mbtool.report import console, scores, sheets

    style, model = take_style(flags, ("json", "html")), model_named(run, workspace, flags)
    classifier = model.adapt(*support, **adapting(flags))
    score = classifier.score(LabelSource(labelled, **label_reading()))
    for each in (*classifier.report.skipped, *score.skipped):
        log.warning("Skipped %s: %s.", each.path, each.reason)
    for warning in (*classifier.report.warnings, *score.warnings):
        log.warning("%s", warning)
    if style == "json":
        console.print_json(score, out)
        return
    with console.results_to(out) as file:
        if style == "html":
            scores.write_score_page(file, score, classifier.predictor.embedder.ranges)
        else:
            sheets.write_terminal(file, scores.score_sheets(score))
