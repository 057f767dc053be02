"""A CSV file that lists images to classify, or parts of them."""

import logging
import os
from pathlib import Path

from mbtool.errors import MbtoolError
from mbtool.images.boxes import box_in, with_box
from mbtool.images.label_columns import path_column, read_table
from mbtool.images.label_source import as_source
from mbtool.images.locating import files_named
from mbtool.io.csv_writing import GUARDED_FORMULA

SUFFIXES = (".csv", ".tsv")


log = logging.getLogger(__name__)


class NeverATable(str):
    """A path from a list of files, such as `find` makes, where a table is only a stray file."""


def is_query_table(path: str | os.PathLike[str]) -> bool:
    is_named_so = not isinstance(path, NeverATable) and os.fspath(path).lower().endswith(SUFFIXES)
    return is_named_so and Path(path).is_file()


def names_in(table: str | os.PathLike[str]) -> list[str]:
    """The image that each row names, with any box. A row with no path is passed over."""
    try:
        parsed = read_table(source := as_source(table))
    except MbtoolError as error:  # a wildcard may have caught it, so it ends no command
        log.warning("%s", error)
        return [os.fspath(table)]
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
