"""mbtool calibrate"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mbtool.cli.common import Command, common_options
from mbtool.cli.options import figures_option, json_option, scoring_options

if TYPE_CHECKING:
    from mbtool.workspace import Workspace


@click.command("calibrate", cls=Command)
@click.argument("runs", nargs=-1, metavar="[RUN]...")
@scoring_options
@json_option
@figures_option
@common_options
def command(
    workspace: "Workspace", runs: tuple[str, ...], as_json: bool, out: Path | None, **flags: Any
) -> None:
    """Plot how well a run's confidence matches its accuracy.

    It draws reliability diagrams and calibration errors, as PNG, SVG and PDF. It takes the options
    of `eval`, and reuses its predictions. ECE is the mean gap between confidence and accuracy. MCE
    is the largest gap, among the bins that hold at least 30 queries. For regression, it plots the
    predicted quantiles against the observed ones, and a few tasks with their predictions.
    """
    from mbtool.cli.scoring import pick_runs, scoring_options_from, show
    from mbtool.evaluation.curves import task_curves
    from mbtool.evaluation.evaluate import evaluate
    from mbtool.report.figures import calibration_figures, save

    picked = pick_runs(workspace, runs)
    options = scoring_options_from(flags, picked)
    evaluation = evaluate(workspace, picked, options)
    curves = task_curves(workspace, picked, options)
    folder = out or picked[0].outputs / "figures"
    saved = save(lambda: calibration_figures(evaluation, curves), folder, chosen_by_user=bool(out))
    figures = [str(path) for path in saved]
    show(evaluation, as_json, figures=figures)
    if not as_json:
        click.echo("\n".join(["", *figures]))
