"""Whether a stored run is the one that a command asks for.

A run keeps its own recipe, even if its preset has changed since. So only the recipe keys that the
command sets (`given`) are compared, or all of them if `given` is None.
"""

from collections.abc import Collection
from dataclasses import replace

import msgspec

from mbtool.runs.run import RUN_FILE, Run, RunSettings, readable_runs
from mbtool.settings.overrides import flatten, override
from mbtool.workspace import Workspace


def latest_run_with(
    workspace: Workspace,
    settings: RunSettings,
    given: Collection[str] | None = None,
    prefix: str = "",
) -> Run | None:
    """Find the newest run that has these settings, and whose name starts with `prefix`."""

    def is_meant(run: Run) -> bool:
        # Also compare the keys that the run's own command set, so that a run with further changes
        # does not match.
        keys = None if given is None else {*given, *run.given_keys}
        return not (run.saved_support.exists() or changes(run.settings, settings, keys))

    return max(filter(is_meant, readable_runs(workspace, prefix)), key=_created_at, default=None)


def changes(stored: RunSettings, asked: RunSettings, given: Collection[str] | None) -> list[str]:
    before, now = flatten(stored), flatten(asked)
    if asked.seconds:  # --time gives a different number of steps on each attempt
        del now["recipe.training.steps"]
    if given is not None:
        compared = {f"recipe.{key}" for key in given}
        now = {key: x for key, x in now.items() if key in compared or not key.startswith("recipe.")}
    return [
        f"{key.removeprefix('recipe.')} was {before.get(key)}, not {value}"
        for key, value in now.items()
        if _as_stored(before.get(key)) != _as_stored(value)
    ]


def with_steps(settings: RunSettings, steps: int) -> RunSettings:
    return replace(settings, recipe=override(settings.recipe, {"training.steps": steps}))


def _as_stored(value: object) -> object:
    """A stored run has a plug-in's settings as JSON has them, with lists for tuples."""
    return msgspec.json.decode(msgspec.json.encode(value))


def _created_at(run: Run) -> float:
    return (run.folder / RUN_FILE).stat().st_mtime
