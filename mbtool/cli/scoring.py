"""What `eval` and `calibrate` share: pick the runs, score them, print the rows."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mbtool.cli.options import take_episode_changes
from mbtool.evaluation.evaluate import evaluate
from mbtool.evaluation.plan import EvalOptions
from mbtool.metrics.results import Evaluation
from mbtool.report import console, tables
from mbtool.report.progress import track
from mbtool.runs.run import Run, last_trained, open_run
from mbtool.workspace import Workspace

log = logging.getLogger(__name__)


def pick_runs(workspace: Workspace, references: Sequence[str]) -> list[Run]:
    if references:
        return [open_run(workspace, reference) for reference in dict.fromkeys(references)]
    run = last_trained(workspace)
    log.info("Using the run last trained, '%s' (on '%s').", run.name, run.settings.data)
    return [run]


def score(workspace: Workspace, runs: Sequence[Run], flags: dict[str, Any]) -> Evaluation:
    changes = take_episode_changes(flags)
    return evaluate(workspace, runs, EvalOptions(episode_changes=changes, **flags), track)


def show(evaluation: Evaluation, as_json: bool, out: Path | None = None, **extra: Any) -> None:
    if as_json:
        rows = {"results": evaluation.results, "mc_minus_naive": evaluation.mc_minus_naive}
        console.print_json(rows | extra, out)
    else:
        console.print_report(tables.evaluation_report(evaluation), out)
