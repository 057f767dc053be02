"""mbtool inspect"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mbtool.cli.common import Command, common_options
from mbtool.cli.options import json_option, scoring_options
from mbtool.cli.output import figures_option, output_at
from mbtool.errors import UsageError

if TYPE_CHECKING:
    from mbtool.evaluation.plan import EvalOptions
    from mbtool.workspace import Workspace


@click.command("inspect", cls=Command)
@click.argument("run", required=False)
@click.option(
    "--against",
    metavar="RUN",
    help="Also show this other run, and how much accuracy RUN gains over it.",
)
@scoring_options
@json_option
@figures_option
@common_options
def command(
    workspace: "Workspace",
    run: str | None,
    against: str | None,
    scoring: "EvalOptions",
    as_json: bool,
    out: Path | None,
    force: bool,
) -> None:
    """Plot where a run is accurate, and how it learned.

    It shows the accuracy by the size of a class and of a task, and the learning curves. For TAML it
    also shows what its variables z, gamma and omega do, as in figures 4 to 6 of its paper, and how
    the scores change if each is held at its average. With a deterministic TAML run as --against, it
    draws figure 7.
    """
    from mbtool.cli.scoring import fitted_to, pick_runs
    from mbtool.experiments.inspection import inspect
    from mbtool.report import console, figures, sheets
    from mbtool.report.inspection_figures import inspection_figures
    from mbtool.report.inspection_tables import inspection_sheets

    output = output_at(out, force) if out else None
    runs = pick_runs(workspace, [run] if run else [])
    runs += pick_runs(workspace, [against]) if against else []
    if len(runs) > 1 + bool(against):
        raise UsageError("`inspect` takes one run, and one for --against.", "Name each in full.")
    found = inspect(workspace, runs, fitted_to(runs, scoring))
    folder = output or runs[0].outputs / "figures"
    saved = figures.save(lambda: inspection_figures(found), folder)
    paths = [str(path) for path in saved]
    if as_json:
        console.print_json(found | {"figures": paths})
    else:
        sheets.write_terminal(sys.stdout, list(inspection_sheets(found)))
        click.echo("\n".join(["", *paths]))
