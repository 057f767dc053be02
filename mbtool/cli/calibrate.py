"""mbtool calibrate"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mbtool.cli.common import Command, common_options
from mbtool.cli.options import json_option, scoring_options

if TYPE_CHECKING:
    from mbtool.workspace import Workspace


@click.command("calibrate", cls=Command)
@click.argument("runs", nargs=-1, metavar="[RUN]...")
@scoring_options
@json_option
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Where the figures go.  [default: figures/ in the first run's folder]",
)
@common_options
def command(
    workspace: "Workspace", runs: tuple[str, ...], as_json: bool, out: Path | None, **flags: Any
) -> None:
    """Draw reliability diagrams and calibration errors, as PNG and SVG.

    Takes the options of `eval`, and reuses its predictions. MCE counts only the bins that hold
    at least 30 queries; ECE counts all.
    """
    from mbtool.cli.scoring import pick_runs, score, show
    from mbtool.report.calibration_figures import save_calibration_figures

    picked = pick_runs(workspace, runs)
    evaluation = score(workspace, picked, flags)
    saved = save_calibration_figures(evaluation, out or picked[0].folder / "figures")
    figures = [str(path) for path in saved]
    show(evaluation, as_json, figures=figures)
    if not as_json:
        click.echo("\n".join(["", *figures]))
