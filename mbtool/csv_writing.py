"""Writing CSV files, whose cells a spreadsheet must not take for formulas."""

import csv
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

from mbtool.names import as_text

FORMULA = re.compile(r"^(?='*[=+\-@])")  # where a guarding quote goes
GUARDED_FORMULA = re.compile(r"^'(?='*[=+\-@])")


def write_rows(file: TextIO, rows: Iterable[Iterable[object]], delimiter: str = ",") -> None:
    """Each row is written as it comes. A user's text must have been through `text_cell`."""
    csv.writer(file, delimiter=delimiter, lineterminator="\n").writerows(rows)


def text_cell(text: str) -> str:
    return FORMULA.sub("'", text)


def path_cell(given: str, out: Path | None) -> str:
    """The path as a cell that works from any folder: relative to `out`, or absolute."""
    path = Path(given)
    if not path.is_absolute():
        path = path.parent.resolve() / path.name
        if out and path.anchor == out.resolve().anchor:
            path = Path(os.path.relpath(path, out.resolve().parent))
    return text_cell(as_text(path))
