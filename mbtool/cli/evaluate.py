"""mbtool eval"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mbtool.cli.common import Command, common_options
from mbtool.cli.options import json_option, out_option, scoring_options

if TYPE_CHECKING:
    from mbtool.workspace import Workspace


@click.command("eval", cls=Command)
@click.argument("run", required=False)
@scoring_options
@json_option
@out_option
@common_options
def command(
    workspace: "Workspace", run: str | None, as_json: bool, out: Path | None, **flags: Any
) -> None:
    """Score a run on classes that it has never seen.

    It prints the accuracy, the negative log-likelihood (NLL) and the calibration errors.

    RUN is a name, a folder or builtin:NAME, and by default the run last trained. --ways, --shots
    and --queries default to the run's own. With the same options, all runs meet the same episodes.
    """
    from mbtool.cli.scoring import pick_runs, scoring_options_from, show
    from mbtool.evaluation.evaluate import evaluate
    from mbtool.report.progress import track

    runs = pick_runs(workspace, [run] if run else [])
    show(evaluate(workspace, runs, scoring_options_from(flags, runs), track), as_json, out)
