"""mbtool compare"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mbtool.cli import styles
from mbtool.cli.common import Command, common_options
from mbtool.cli.options import scoring_options

if TYPE_CHECKING:
    from mbtool.workspace import Workspace


@click.command("compare", cls=Command)
@click.argument("runs", nargs=-1, required=True, metavar="RUN...")
@scoring_options
@styles.style_options
@common_options
def command(workspace: "Workspace", runs: tuple[str, ...], out: Path | None, **flags: Any) -> None:
    """Compare runs on identical episodes.

    It shows each run's scores, and its difference from the first with a 95% interval.

    The data and episodes default to the first run's. Runs that differ only in their training seed
    are pooled.
    """
    from mbtool.cli.scoring import pick_runs, scoring_options_from
    from mbtool.experiments.comparison import compare
    from mbtool.report import figures
    from mbtool.report.comparisons import comparison_sheets
    from mbtool.report.inspection_figures import learning_figure
    from mbtool.report.progress import track

    style, picked = styles.take_style(flags), pick_runs(workspace, runs)
    comparison = compare(workspace, picked, scoring_options_from(flags, picked), track)
    curves = {run.name: list(map(vars, run.history().validations)) for run in picked}

    def drawn() -> dict[str, bytes]:
        return figures.as_png(
            lambda: (
                figures.calibration_figures(comparison.evaluation)
                | {"learning-curves": learning_figure(curves)}
            )
        )

    sheets = comparison_sheets(comparison)
    styles.write(style, out, comparison.as_json(), comparison.groups, sheets, drawn)
