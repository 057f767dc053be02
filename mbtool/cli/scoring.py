"""What `eval` and `calibrate` share: pick the runs, read the options, print the rows."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mbtool.cli.options import take_episode_changes
from mbtool.evaluation.plan import EvalOptions
from mbtool.metrics.results import Evaluation
from mbtool.report import console, results_table
from mbtool.runs.run import Run, last_trained, open_run
from mbtool.workspace import Workspace

log = logging.getLogger(__name__)


def pick_runs(workspace: Workspace, references: Sequence[str]) -> list[Run]:
    if references:
        return [open_run(workspace, reference) for reference in dict.fromkeys(references)]
    run = last_trained(workspace)
    log.info("Using the run last trained, '%s' (on '%s').", run.name, run.settings.data)
    return [run]


def scoring_options_from(flags: dict[str, Any]) -> EvalOptions:
    changes = take_episode_changes(flags)
    return EvalOptions(episode_changes=changes, **flags)


def show(evaluation: Evaluation, as_json: bool, out: Path | None = None, **extra: Any) -> None:
    if as_json:
        console.print_json(evaluation.as_json() | extra, out)
    else:
        console.print_report(results_table.evaluation_report(evaluation), out)
