"""mbtool list"""

import logging
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

import click

from mbtool.cli.common import Command, common_options
from mbtool.cli.options import json_option
from mbtool.errors import MbtoolError

if TYPE_CHECKING:
    from mbtool.data.dataset import Dataset
    from mbtool.runs.run import Run
    from mbtool.workspace import Workspace

log = logging.getLogger(__name__)


@click.command("list", cls=Command)
@json_option
@common_options
def command(workspace: "Workspace", as_json: bool) -> None:
    """Show your data sets and runs, and what else is available."""
    from mbtool.data.dataset import open_dataset
    from mbtool.data.sources import SOURCES
    from mbtool.experiments.definitions import experiment_names
    from mbtool.methods import method_names
    from mbtool.report import console, tables
    from mbtool.runs.run import builtin_names, open_run

    datasets = _readable(
        workspace.data_names(), lambda name: describe_dataset(open_dataset(workspace, name))
    )
    runs = _readable(workspace.run_names(), lambda name: describe_run(open_run(workspace, name)))
    listing = {
        "workspace": str(workspace.root),
        "data": list(datasets),
        "runs": list(runs),
        "builtin": builtin_names(),
        "sources": list(SOURCES),
        "experiments": experiment_names(),
        "methods": method_names(),
    }
    if as_json:
        console.print_json(listing)
    else:
        console.print_report(tables.workspace_report(listing))


def describe_dataset(dataset: "Dataset") -> dict[str, Any]:
    info = dataset.info
    return {
        "name": dataset.name,
        "path": str(dataset.folder),
        "source": info.source,
        "reduced": info.reduced,
        **vars(info.store),
        "episodes": dataset.default_episodes(),
        "intake": info.intake,
    }


def describe_run(run: "Run") -> dict[str, Any]:
    settings, history, is_saved = run.settings, run.history(), run.saved_support.exists()
    # A saved classifier's validation scores would be its base run's, on other classes.
    best = None if is_saved else history.best
    return {
        "name": run.name,
        "path": str(run.folder),
        "method": settings.method,
        "preset": settings.preset,
        "data": settings.data,
        "steps_done": history.step,
        "steps": 0 if run.imported else settings.recipe.training.steps,
        "seconds": history.seconds,
        "validation_accuracy": best.accuracy if best else None,
        "validation_nll": best.nll if best else None,
        "saved_classifier": is_saved,
        "classes": run.saved_counts() if is_saved else None,
        "layered": bool(settings.recipe.layers),
        "imported": bool(run.imported),
    }


def _readable(
    names: Iterable[str], describe: Callable[[str], dict[str, Any]]
) -> Iterator[dict[str, Any]]:
    for name in names:
        try:
            yield describe(name)
        except MbtoolError as error:
            log.warning("%s", error)
