"""mbtool eval"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mbtool.cli.common import Command, common_options
from mbtool.cli.options import out_option, scoring_options
from mbtool.cli.styles import take_style

if TYPE_CHECKING:
    from mbtool.workspace import Workspace


@click.command("eval", cls=Command)
@click.argument("runs", nargs=-1, metavar="[RUN]...")
@scoring_options
@click.option("--json", is_flag=True, help="Print one JSON document.")
@click.option("--csv", is_flag=True, help="Print CSV, with a row for each result.")
@out_option
@common_options
def command(workspace: "Workspace", runs: tuple[str, ...], out: Path | None, **flags: Any) -> None:
    """Score a run on classes that it has never seen.

    It prints the accuracy, the negative log-likelihood (NLL) and the calibration errors.

    RUN is a name, a pattern such as 'taml-*', a folder or builtin:NAME, and by default the run last
    trained. --ways, --shots and --queries default to the run's own. With the same options, all runs
    meet the same episodes.
    """
    from mbtool.cli.scoring import pick_runs, scoring_options_from, show
    from mbtool.evaluation.evaluate import evaluate
    from mbtool.report import console, sheets

    style, picked = take_style(flags, ("json", "csv")), pick_runs(workspace, runs)
    evaluation = evaluate(workspace, picked, scoring_options_from(flags, picked))
    if style != "csv":
        show(evaluation, style == "json", out)
        return
    with console.results_to(out) as file:
        sheets.write_csv(file, [x.as_row() for x in evaluation.results + evaluation.references])
