"""A user's regression tasks, from a CSV file with the columns task, x..., y."""

import csv
import io
import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mbtool.data.sources.source import LabelledImages, Source, split_at_random
from mbtool.episode import EpisodeSettings
from mbtool.errors import MbtoolError
from mbtool.files import file_digest

DELIMITERS = ",;\t"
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
        name=re.sub(r"[^\w.+-]+", "_", path.stem).lstrip(".+-"),
        size=1,
        channels=len(smallest[0].values) - 1,
        episodes=EpisodeSettings(1, shots, min(MOST_DEFAULT_QUERIES, len(smallest) - shots[1])),
        split_rule=partial(split_at_random, fewest=1),
        fetch=points,
        kind="points",
        digest=file_digest(path),
    )


def read_tasks(path: Path) -> dict[str, list[Point]]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise MbtoolError(f"{path} is not UTF-8 text.", "Save it as CSV UTF-8.") from error
    delimiter, header_row, header, rows = _find_header(path, text)
    names = [name.lower() for name in header]
    columns = [*_x_columns(path, header_row, names), names.index("y")]
    log.info("Predicting y from %s.", ", ".join(header[column] for column in columns[:-1]))
    body = [(row, cells) for row, cells in rows if [cell.lower() for cell in cells] != names]
    # Spreadsheets separate by semicolons where the comma is the decimal mark.
    decimal_comma = delimiter == ";" and any(
        "," in cell for _, cells in body for column, cell in enumerate(cells) if column in columns
    )
    tasks = defaultdict(list)
    for row, cells in body:
        cells += [""] * (len(header) - len(cells))
        where = f"{path}, row {row}"
        if any(cells[len(header) :]):
            raise MbtoolError(f"{where} has more cells than the header.", "Check its separators.")
        if not (task := cells[names.index("task")]):
            raise MbtoolError(f"{where} has no task.", "Name the task in every row.")
        values = [
            _number(cells[at], decimal_comma, f"{where}, column {header[at]}") for at in columns
        ]
        tasks[task].append(Point(row, values))
    return tasks


def _rows(path: Path, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for row, cells in enumerate(reader, 1):
            stripped = [cell.strip() for cell in cells]
            if any(stripped):
                yield row, stripped
    except csv.Error as error:
        raise MbtoolError(
            f"{path}, row {reader.line_num}: {error}.", "Check its quotes."
        ) from error


def _find_header(
    path: Path, text: str
) -> tuple[str, int, list[str], Iterator[tuple[int, list[str]]]]:
    """The first row with a cell 'task', which titles may precede; and the rows after it."""
    for delimiter in DELIMITERS:
        rows = _rows(path, text, delimiter)
        for row, cells in rows:
            if len(cells) > 1 and "task" in map(str.lower, cells):
                return delimiter, row, cells, rows
    raise MbtoolError(f"{path} has no column named 'task'.", "Make row 1 a header: task,x,y.")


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
