"""Rows of a CSV file, as spreadsheets save it."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from mbtool.errors import MbtoolError

DELIMITERS = ",;\t"

Row = tuple[int, list[str]]  # its number, and its cells


class Sheet(NamedTuple):
    delimiter: str
    header_row: int
    header: list[str]
    body: list[Row]  # each as wide as the header

    @property
    def names(self) -> list[str]:
        return [name.lower() for name in self.header]


def read_sheet(path: Path, key: str, example: str) -> Sheet:
    """The header is the first row with the cell `key`; titles may precede it."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise MbtoolError(f"{path} is not UTF-8 text.", "Save it as CSV UTF-8.") from error
    for delimiter in DELIMITERS:
        rows = _rows(path, text, delimiter)
        for row, cells in rows:
            if len(cells) > 1 and key in map(str.lower, cells):
                return Sheet(delimiter, row, cells, list(_body(path, cells, rows)))
    raise MbtoolError(f"{path} has no column named '{key}'.", f"Make row 1 a header: {example}.")


def _body(path: Path, header: list[str], rows: Iterator[Row]) -> Iterator[Row]:
    for row, cells in rows:
        if any(cells[len(header) :]):
            raise MbtoolError(
                f"{path}, row {row} has more cells than the header.", "Check its separators."
            )
        if list(map(str.lower, cells)) != list(map(str.lower, header)):
            yield row, cells + [""] * (len(header) - len(cells))


def _rows(path: Path, text: str, delimiter: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for row, cells in enumerate(reader, 1):
            stripped = [cell.replace("\0", "").strip() for cell in cells]  # some exports pad so
            if any(stripped):
                yield row, stripped
    except csv.Error as error:
        raise MbtoolError(
            f"{path}, row {reader.line_num}: {error}.", "Check its quotes."
        ) from error
