"""A CSV file that lists images to classify, or parts of them."""

import os
from pathlib import Path

from mbtool.csv_writing import GUARDED_FORMULA
from mbtool.images.boxes import box_in, with_box
from mbtool.images.label_columns import path_column, read_table
from mbtool.images.label_source import as_source
from mbtool.images.locating import files_named

SUFFIXES = (".csv", ".tsv")


def is_query_table(path: str | os.PathLike[str]) -> bool:
    return os.fspath(path).lower().endswith(SUFFIXES) and Path(path).is_file()


def names_in(table: str | os.PathLike[str]) -> list[str]:
    """The image that each row names, with any box. A row with no path is passed over."""
    parsed = read_table(source := as_source(Path(table) if isinstance(table, str) else table))
    column = path_column(source, parsed)
    rows = [
        (row, x, cell) for row, x in parsed.body if (cell := GUARDED_FORMULA.sub("", x[column]))
    ]
    places = files_named(Path(table), [cell for *_, cell in rows])
    return [
        with_box(
            str(places[cell]),
            box_in(dict(zip(parsed.names, cells, strict=False)), f"{Path(table)}, row {row}"),
        )
        for row, cells, cell in rows
    ]
