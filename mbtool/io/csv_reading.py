"""Rows of a CSV file, as spreadsheets save it."""

import csv
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from mbtool.errors import MbtoolError

DELIMITERS = ",;\t"
MOST_TITLE_LINES = 200  # above the header
# A cell that is common in a table's rows and rare in a note: a number, or an image's name.
DATA_CELL = re.compile(
    r"\s*([-+]?\d[\d.,e+-]*|.*\.(png|jpe?g|tiff?|bmp|gif|webp|avif|hei[cf]))\s*", re.I
)
LINE_BREAK = re.compile(r"\r\n?|\n")
QUOTE_REMEDY = 'Close the quote or remove it. Within a quoted cell, write a quote as "".'

HeaderTest = Callable[[list[str]], object]  # of a row's cells, in lower case
NumberedCells = tuple[int, list[str]]  # a row's number, and its cells


class CsvTable(NamedTuple):
    delimiter: str
    header_row: int
    header: list[str]
    body: list[NumberedCells]  # each as wide as the header

    @property
    def names(self) -> list[str]:
        return [name.lower() for name in self.header]


class Row(NamedTuple):
    number: int
    cells: list[str]
    lines: list[str]  # the row's lines in the file: several, if a quoted cell holds a line break


def read_csv_table(path: Path, *tests: HeaderTest, fewest_columns: int = 2) -> CsvTable | None:
    """The table under the first row that passes the first test, or else the next test, or None."""
    lines = _lines(path)
    if not (found := _header(path, lines, tests, fewest_columns)):
        return None
    header, delimiter = found
    rows = (row for row in _rows(path, lines, delimiter) if row.number >= header.number)
    _check_quotes(path, next(rows), delimiter)
    body = _body(path, header.cells, rows, delimiter)
    return CsvTable(delimiter, header.number, header.cells, list(body))


def header_names(path: Path, *tests: HeaderTest) -> list[str]:
    """The `names` of that table, or none, without parsing its body."""
    found = _header(path, _lines(path), tests, fewest_columns=2)
    return [cell.lower() for cell in found[0].cells] if found else []


def _lines(path: Path) -> list[str]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:  # a cell keeps its line breaks
            return file.readlines()
    except UnicodeDecodeError as error:
        raise MbtoolError(f"{path} is not UTF-8 text.", "Save it as CSV UTF-8.") from error


def _header(
    path: Path, lines: list[str], tests: Iterable[HeaderTest], fewest_columns: int
) -> tuple[Row, str] | None:
    """The header, and the delimiter by which it was found."""
    for is_header, delimiter in itertools.product(tests, DELIMITERS):
        for row in _rows(path, lines[:MOST_TITLE_LINES], delimiter):
            if len(row.cells) >= fewest_columns and is_header([x.lower() for x in row.cells]):
                return row, delimiter
    return None


def _body(
    path: Path, header: list[str], rest: Iterator[Row], delimiter: str
) -> Iterator[NumberedCells]:
    for record in rest:
        _check_quotes(path, record, delimiter)
        row, cells, _ = record
        if any(cells[len(header) :]):
            raise MbtoolError(
                f"{path}, row {row} has more cells than the header.", "Check its separators."
            )
        if list(map(str.lower, cells)) != list(map(str.lower, header)):
            yield row, cells + [""] * (len(header) - len(cells))


def _check_quotes(path: Path, record: Row, delimiter: str) -> None:
    """Refuse a row with an unclosed quote, which has swallowed the rows below it."""
    if len(record.lines) == 1:
        return
    try:
        (cells,) = csv.reader(record.lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    except csv.Error:
        raise _open_quote(path, record.number) from None
    # mbtool guards such a cell of its own with an apostrophe.
    unguarded = (cell for cell in cells if not cell.startswith("'"))
    inside = [line.split(delimiter) for cell in unguarded for line in LINE_BREAK.split(cell)[1:]]
    if any(len(parts) > 1 and any(map(DATA_CELL.fullmatch, parts)) for parts in inside):
        raise _open_quote(path, record.number)


def _open_quote(path: Path, row: int) -> MbtoolError:
    return MbtoolError(
        f"{path}, row {row} opens a quote that takes in the rows below it.", QUOTE_REMEDY
    )


def _rows(path: Path, lines: list[str], delimiter: str) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    row = start = 0
    try:
        for row, cells in enumerate(reader, 1):
            stripped = [cell.replace("\0", "").strip() for cell in cells]  # some exports add NULs
            if any(stripped):
                yield Row(row, stripped, lines[start : reader.line_num])
            start = reader.line_num
    except csv.Error as error:  # a cell past the reader's limit
        if reader.line_num > start + 1:
            raise _open_quote(path, row + 1) from error
        raise MbtoolError(f"{path}, row {row + 1}: {error}.", "Check its separators.") from error
