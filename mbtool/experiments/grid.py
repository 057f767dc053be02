"""A search: each row of an experiment with every combination of some settings."""

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from mbtool.errors import UsageError, unknown_name
from mbtool.experiments.definitions import Experiment, Row, settings_of
from mbtool.settings.overrides import flatten

MOST_COMBINATIONS = 1000

Choice = tuple[str, dict[str, Any]]  # the label of the file's row, and the settings given to it


def expanded(experiment: Experiment) -> tuple[Experiment, dict[str, Choice]]:
    """Give the experiment a row for each combination of the grid's values.

    It also returns, for each new row's label, the original row and the settings chosen.
    """
    grid = flatten(experiment.grid)
    known = {row.label: settings_of(row.method) for row in experiment.rows}
    anyones = set().union(*known.values())
    for key, values in grid.items():
        if key not in anyones:
            raise unknown_name(
                "setting of these rows' methods", key, anyones, "See docs/settings.md."
            )
        if not (isinstance(values, list) and values):
            raise UsageError(f"The grid gives {key} no list of values.", "Write one, as in [1, 5].")
    if (count := math.prod(map(len, grid.values()))) > MOST_COMBINATIONS:
        cause = f"The grid has {count:,} combinations."
        raise UsageError(cause, f"Give at most {MOST_COMBINATIONS:,}.")
    rows, choices = dict[str, Row](), {}
    for row in experiment.rows:
        own = {key: values for key, values in grid.items() if key in known[row.label]}
        for values in itertools.product(*own.values()):
            chosen = dict(zip(own, values, strict=True))
            label = f"{row.label}, {as_assignments(chosen)}" if chosen else row.label
            rows[label] = replace(row, label=label, set=flatten(row.set) | chosen, published={})
            choices[label] = row.label, dict(chosen)
    return replace(experiment, rows=list(rows.values())), choices


def best_of(document: Mapping[str, Any], choices: Mapping[str, Choice]) -> Iterator[dict[str, Any]]:
    """Yield the best settings for each of the file's rows and columns.

    They are ranked by the first score listed. Coverage is skipped, since it cannot rank runs.
    """
    score = next((each for each in document["scores"] if each != "coverage90"), "nll")
    sign, rivals = -1 if score == "accuracy" else 1, dict[tuple[str, str], list[Any]]()
    for cell in document["cells"]:
        rivals.setdefault((choices[cell["row"]][0], cell["column"]), []).append(cell)
    for (row, column), cells in rivals.items():
        best = min(cells, key=lambda x: math.inf if x[score] is None else sign * x[score])
        settings = choices[best["row"]][1]
        yield {
            "row": row,
            "column": column,
            "settings": settings,
            "assignments": as_assignments(settings),
            "score": score,
            "value": best[score],
            "runs": best["runs"],
        }


def as_assignments(settings: Mapping[str, Any]) -> str:
    return " ".join(
        f"{key}={msgspec.json.encode(value).decode()}" for key, value in settings.items()
    )
