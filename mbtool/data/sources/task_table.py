"""A user's regression tasks, from a CSV file with the columns task, x..., y."""

import logging
import re
from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mbtool.data.sources.source import LabelledImages, Source, split_at_random
from mbtool.episode import EpisodeSettings
from mbtool.errors import MbtoolError
from mbtool.io.csv_reading import read_csv_table
from mbtool.io.files import file_digest
from mbtool.names import look_alikes, plain_spaces
from mbtool.workspace import name_from

FEWEST_TASKS = 5
DEFAULT_SHOTS, MOST_DEFAULT_QUERIES = (5, 5), 15
LARGEST = 1e15  # squares must fit a 32-bit float
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")

log = logging.getLogger(__name__)


class Point(NamedTuple):
    row: int
    values: list[float]  # each x, then y


def source_at(path: Path, episode_changes: Mapping[str, Any]) -> Source:
    tasks = read_tasks(path)
    if len(tasks) < FEWEST_TASKS:
        raise MbtoolError(
            f"{path} has {len(tasks)} tasks, too few to train, validate and test on.",
            f"Give at least {FEWEST_TASKS}, and if you can, hundreds.",
        )
    shots = episode_changes.get("shots", DEFAULT_SHOTS)
    name, smallest = min(tasks.items(), key=lambda task: len(task[1]))
    needed = shots[1] + episode_changes.get("queries", 1)
    if len(smallest) < needed:
        raise MbtoolError(
            f"{path}, row {smallest[0].row}: task '{name}' has {len(smallest)} rows, and an "
            f"episode needs {needed}.",
            "Add rows, remove the task, or lower --shots or --queries.",
        )

    def points(_scratch: Path, _folder: Path | None) -> LabelledImages:
        return ((task, np.array(point.values)) for task in tasks for point in tasks[task])

    return Source(
        name=name_from(path.stem),
        size=1,
        channels=len(smallest[0].values) - 1,
        episodes=EpisodeSettings(1, shots, min(MOST_DEFAULT_QUERIES, len(smallest) - shots[1])),
        split_rule=partial(split_at_random, fewest=1),
        fetch=points,
        kind="points",
        digest=file_digest(path),
    )


def read_tasks(path: Path) -> dict[str, list[Point]]:
    if not (table := read_csv_table(path, lambda names: "task" in names)):
        raise MbtoolError(
            f"{path} has no column named 'task'.",
            "Make row 1 a header: task,x,y for regression, or path,label for images.",
        )
    (delimiter, header_row, header, body), names = table, table.names
    columns = [*_x_columns(path, header_row, names), names.index("y")]
    log.info("Predicting y from %s.", ", ".join(header[column] for column in columns[:-1]))
    # Spreadsheets separate by semicolons where the comma is the decimal mark.
    decimal_comma = delimiter == ";" and any(
        "," in cell for _, cells in body for column, cell in enumerate(cells) if column in columns
    )
    tasks = defaultdict(list)
    for row, cells in body:
        where = f"{path}, row {row}"
        if not (task := plain_spaces(cells[names.index("task")])):
            raise MbtoolError(f"{where} has no task.", "Name the task in every row.")
        values = [
            _number(cells[at], decimal_comma, f"{where}, column {header[at]}") for at in columns
        ]
        tasks[task].append(Point(row, values))
    for warning in look_alikes(tasks, "tasks"):
        log.warning("%s", warning)
    return tasks


def _x_columns(path: Path, row: int, names: list[str]) -> list[int]:
    columns = [at for at, name in enumerate(names) if name.startswith("x")]
    for problem, found in {
        "no column named 'y'": "y" not in names,
        "no column whose name starts with 'x'": not columns,
        "two columns of one name": any(names.count(name) > 1 for name in names if name),
    }.items():
        if found:
            raise MbtoolError(
                f"{path}, row {row} has {problem}.", "Use a header like task,x1,x2,y."
            )
    if unused := [name for name in names if name not in ("", "task", "y") and name[0] != "x"]:
        log.warning("Ignoring the columns %s: an input's name starts with x.", ", ".join(unused))
    return sorted(columns, key=names.__getitem__)


def _number(cell: str, decimal_comma: bool, where: str) -> float:
    text = cell.replace("−", "-")
    if decimal_comma:  # then a point would separate thousands: refuse it, as it is ambiguous
        text = text.translate(str.maketrans(",.", ".,"))
    if not NUMBER.fullmatch(text) or abs(float(text)) > LARGEST:
        mark = "comma" if decimal_comma else "point"
        raise MbtoolError(
            f"{where}: {cell[:40]!r} is not a plain number.",
            f"Write it with a decimal {mark}, no units or separators, and below {LARGEST:g}.",
        )
    return float(text)
