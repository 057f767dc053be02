"""mbtool calibrate"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from mbtool.cli.common import Command, common_options
from mbtool.cli.options import json_option, scoring_options
from mbtool.cli.output import figures_option, output_at

if TYPE_CHECKING:
    from mbtool.evaluation.plan import EvalOptions
    from mbtool.io.outputs import Output
    from mbtool.runs.run import Run
    from mbtool.workspace import Workspace


@click.command("calibrate", cls=Command)
@click.argument("runs", nargs=-1, metavar="[RUN]...")
@scoring_options
@json_option
@figures_option
@common_options
def command(
    workspace: "Workspace",
    runs: tuple[str, ...],
    scoring: "EvalOptions",
    as_json: bool,
    out: Path | None,
    force: bool,
) -> None:
    """Plot how well a run's confidence matches its accuracy.

    It draws reliability diagrams and calibration errors, as PNG, SVG and PDF. It takes the options
    of `eval`, and reuses its predictions. ECE is the mean gap between confidence and accuracy. MCE
    is the largest gap, among the bins that hold at least 30 queries. For regression, it plots the
    predicted quantiles against the observed ones, and a few tasks with their predictions.
    """
    from mbtool.cli.scoring import fitted_to, pick_runs

    output = output_at(out, force) if out else None
    picked = pick_runs(workspace, runs)
    score_and_plot(workspace, picked, fitted_to(picked, scoring), as_json, output)


def score_and_plot(
    workspace: "Workspace",
    runs: list["Run"],
    scoring: "EvalOptions",
    as_json: bool,
    output: "Output | None" = None,
) -> None:
    from mbtool.cli.scoring import show
    from mbtool.evaluation.curves import task_curves
    from mbtool.evaluation.evaluate import evaluate
    from mbtool.report.figures import calibration_figures, save

    evaluation = evaluate(workspace, runs, scoring)
    curves = task_curves(workspace, runs, scoring)
    folder = output or runs[0].outputs / "figures"
    saved = save(lambda: calibration_figures(evaluation, curves), folder)
    figures = [str(path) for path in saved]
    show(evaluation, as_json, figures=figures)
    if not as_json:
        click.echo("\n".join(["", *figures]))
