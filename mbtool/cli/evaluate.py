"""mbtool eval"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from mbtool.cli.common import Command, common_options
from mbtool.cli.options import scoring_options
from mbtool.cli.output import Style, out_option, output_at, style_options

if TYPE_CHECKING:
    from mbtool.evaluation.plan import EvalOptions
    from mbtool.workspace import Workspace


@click.command("eval", cls=Command)
@click.argument("runs", nargs=-1, metavar="[RUN]...")
@scoring_options
@style_options(csv="CSV, with a row for each result")
@out_option
@common_options
def command(
    workspace: "Workspace",
    runs: tuple[str, ...],
    scoring: "EvalOptions",
    style: Style,
    out: Path | None,
    force: bool,
) -> None:
    """Score a run on classes that it has never seen.

    It prints the accuracy, the negative log-likelihood (NLL) and the calibration errors.

    RUN is a name, a pattern such as 'taml-*', a folder or builtin:NAME, and by default the run last
    trained. --ways, --shots and --queries default to the run's own. With the same options, all runs
    meet the same episodes.
    """
    from mbtool.cli.scoring import fitted_to, pick_runs, show
    from mbtool.evaluation.evaluate import evaluate
    from mbtool.report import console, sheets

    output = output_at(out, force) if out else None
    picked = pick_runs(workspace, runs)
    evaluation = evaluate(workspace, picked, fitted_to(picked, scoring))
    if style != "csv":
        show(evaluation, style == "json", output)
        return
    with console.results_to(output) as file:
        sheets.write_csv(file, [x.as_row() for x in evaluation.results + evaluation.references])
