"""What the commands that score runs share: picking runs, reading options and printing rows."""

import logging
from collections.abc import Sequence
from typing import Any

from mbtool.cli.common import given_by_user
from mbtool.evaluation.plan import EvalOptions, on_imported_episodes
from mbtool.evaluation.results import Evaluation
from mbtool.io.outputs import Output
from mbtool.report import console, results_table
from mbtool.runs.run import Run, base_of, last_trained, runs_matching
from mbtool.workspace import Workspace

log = logging.getLogger(__name__)


def pick_runs(workspace: Workspace, references: Sequence[str]) -> list[Run]:
    if references:
        named = (run for each in references for run in runs_matching(workspace, each))
        runs = [_scorable(workspace, run) for run in named]
        return list({run.folder.resolve(): run for run in runs}.values())
    run = last_trained(workspace)
    log.info("Using the run last trained, '%s' (on '%s').", run.name, run.settings.data)
    return [run]


def _scorable(workspace: Workspace, run: Run) -> Run:
    """Replace a saved classifier with its base run, since episodes bring their own examples."""
    if not run.saved_support.exists():
        return run
    base = base_of(workspace, run)
    log.warning(
        "'%s' is a saved classifier, and episodes cannot use its examples. These are the scores "
        "of '%s', which it was made from. `mbtool predict %s IMAGES` shows its own accuracy.",
        *(run.name, base.name, run.name),
    )
    return base


def fitted_to(runs: Sequence[Run], scoring: EvalOptions) -> EvalOptions:
    """An imported run's episodes fill in the options that the user left out."""
    given = given_by_user("data", "ood", "split", "seed", "episodes")
    return on_imported_episodes(runs, scoring, given)


def show(evaluation: Evaluation, as_json: bool, out: Output | None = None, **extra: Any) -> None:
    if as_json:
        console.print_json(evaluation.as_json() | extra, out)
    else:
        console.print_report(results_table.evaluation_report(evaluation), out)
