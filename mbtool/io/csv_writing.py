"""Writing CSV files whose cells read back as they were, and are never taken for formulas."""

import csv
import io
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

from mbtool.names import as_text

# An apostrophe guards a cell that begins like a formula, has white space at an end, which reading
# strips, or holds lines like a table's rows, which reading blames on an unclosed quote.
GUARDED_START = r"(?='*[=+\-@\s]|[^\r\n]*[\r\n][^,;\t]*[,;\t])"
GUARDED_END = r"(?='*\Z)"
FORMULA = re.compile(rf"^{GUARDED_START}|(?<=\s){GUARDED_END}")  # where an apostrophe goes
GUARDED_FORMULA = re.compile(rf"^'{GUARDED_START}|(?<=\s)'{GUARDED_END}")


def write_rows(file: TextIO, rows: Iterable[Iterable[object]], delimiter: str = ",") -> None:
    """Each row is written as it comes. A user's text must have been through `text_cell`."""
    for row in rows:
        # `csv` quotes only the line breaks that it is told to end rows with.
        csv.writer(line := io.StringIO(), delimiter=delimiter, lineterminator="\r\n").writerow(row)
        file.write(line.getvalue().removesuffix("\r\n") + "\n")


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
