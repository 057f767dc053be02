"""Which columns of a table hold the paths and the labels."""

import itertools
import os
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from mbtool.errors import MbtoolError
from mbtool.images.box_columns import BoxColumns, Rows, check_no_boxes_missed
from mbtool.images.boxes import Box
from mbtool.images.label_source import LabelSource
from mbtool.images.locating import as_written, files_named
from mbtool.images.reference import ImageRef
from mbtool.io.csv_reading import CsvTable, header_names, read_csv_table
from mbtool.io.csv_writing import GUARDED_FORMULA
from mbtool.names import as_text

# Without spaces, hyphens or underscores. A header of an earlier pattern wins over later ones.
HEADERS = {
    "path": (
        "path",
        r"(?!s?$|names?$)(image|img|photo|picture)?(file)?(path|name)?s?|fname",
        r"(image|img|photo|picture|file)(id|url|uri)|url|uri",
        "id",
    ),
    "label": (
        "label",
        r"(label|class|category|choice|target|annotation)(name|label)?(e?s)?",
    ),
}
OWN_COLUMNS = re.compile(
    r"how|evidence_weight|checked|confidence|unknown|set|decision|area|known_class|heatmap"
    r"|spot_[xy]|p\(.*\)",
    re.S,
)
FIRST_CHARACTERS = {"{": "JSON", "[": "JSON", "<": "XML or HTML"}


def is_label_table(source: LabelSource) -> bool:
    """Whether a table labels images, rather than holding regression tasks."""

    def is_either(names: list[str]) -> bool:
        return bool({"task", "y"} <= {*names} or columns_for("path", names, source.path_column))

    if _other_format(Path(source)):
        return True  # `read_table` will then say which format it is
    names = header_names(Path(source), is_either)
    return {"path", "label"} <= {*names} or (bool(names) and not {"task", "y"} <= {*names})


def read_table(source: LabelSource) -> CsvTable:
    table = Path(source)

    def has_paths(names: list[str]) -> bool:
        return bool(columns_for("path", names, source.path_column))

    def has_paths_and_more(names: list[str]) -> bool:
        return len(names) > 1 and has_paths(names)

    def has_both(names: list[str]) -> bool:
        return has_paths(names) and bool(columns_for("label", names, source.label_column))

    if kind := _other_format(table):
        raise MbtoolError(
            f"{table} is {kind}, and mbtool reads labels only from CSV.",
            "Export the labels as CSV, or give a folder with a subfolder per class.",
        )
    # A title above the header may be a word such as "Images", so a full header is sought first.
    parsed = read_csv_table(table, has_both, has_paths_and_more, has_paths, fewest_columns=1)
    if not parsed:
        named = source.path_column or "path"
        raise MbtoolError(
            f"{table} has no column named '{named}'.",
            "Make row 1 a header, such as path,label, or name its own with --path-column.",
        )
    return parsed


def path_column(source: LabelSource, parsed: CsvTable) -> int:
    return _only(source, parsed, "path", columns_for("path", parsed.names, source.path_column))


def images_in_rows(
    source: LabelSource, parsed: CsvTable
) -> tuple[list[ImageRef | None], list[str]]:
    """Each row's image, or None if it has no path, and a warning if they had to be searched for."""
    table, column = Path(source), path_column(source, parsed)
    written = [GUARDED_FORMULA.sub("", cells[column]) for _, cells in parsed.body]
    places = files_named(table, list(filter(None, written)))
    named = [ImageRef.of(places[cell]) if cell else None for cell in written]
    images = with_their_rows(named, parsed.header, parsed.body, source, [column])
    found = ((cell, path) for cell, path in places.items() if path != as_written(table, cell))
    return images, [
        as_text(f"The files of {table} were found by name, such as {path} for '{cell}'.")
        for cell, path in itertools.islice(found, 1)
    ]


def with_their_rows(
    images: Sequence[ImageRef | None],
    header: Sequence[str],
    rows: Rows,
    source: LabelSource,
    used: Sequence[int],
) -> list[ImageRef | None]:
    """Each image with its row's box, and the row's cells that are not `used` or mbtool's own."""
    table, names = os.fspath(source), [name.lower() for name in header]
    own = [n for n, x in enumerate(names) if not x or OWN_COLUMNS.fullmatch(x)]
    own = (
        own
        if is_of_answers(names)
        else [n for n in own if names[n] in ("", "how", "evidence_weight", "checked")]
    )
    used, paths = (
        [*used, *own, *columns_for("label", names, source.label_column)],
        [x.path if x else "" for x in images],
    )
    boxes: Sequence[Box | None] = [None] * len(rows)
    if columns := BoxColumns.among(header, source.box_columns, table):
        columns.check_scale(header, rows, paths, boxes := columns.boxes(rows, table), table)
        used += columns.places
    else:
        check_no_boxes_missed(header, rows, [x.name if x else "" for x in images], used, table)
    others = [n for n in range(len(header)) if n not in used]
    return [
        image
        and replace(
            image,
            box=box or image.box,
            columns={header[n]: GUARDED_FORMULA.sub("", cells[n]) for n in others},
        )
        for image, box, (_, cells) in zip(images, boxes, rows, strict=True)
    ]


def is_of_answers(columns: Collection[str]) -> bool:
    """Whether `predict --csv` wrote a table of these columns, for a classifier or a detector."""
    return {"confidence", "set"} <= {*columns} or {"decision", "known_class"} <= {*columns}


def label_column(source: LabelSource, parsed: CsvTable) -> int | None:
    columns = columns_for("label", parsed.names, source.label_column)
    return _only(source, parsed, "label", columns) if columns else None


def columns_for(role: str, names: list[str], chosen: str | None) -> list[int]:
    if chosen:
        # The option serves all of a command's tables, so one that lacks it may have the plain name.
        wanted = chosen.strip().lower() if chosen.strip().lower() in names else role
        return [column for column, name in enumerate(names) if name == wanted]
    plain = [re.sub(r"[\s_-]", "", name) for name in names]
    fitting = ([n for n, x in enumerate(plain) if re.fullmatch(each, x)] for each in HEADERS[role])
    return next(filter(None, fitting), [])


def _only(source: LabelSource, parsed: CsvTable, role: str, columns: list[int]) -> int:
    if len(columns) > 1:
        names = " and ".join(repr(parsed.header[column]) for column in columns)
        raise MbtoolError(
            f"{Path(source)}, row {parsed.header_row}: the columns {names} could each be the "
            f"{role}.",
            f"Name the right one '{role}', or choose it with --{role}-column.",
        )
    return columns[0]


def _other_format(table: Path) -> str | None:
    if table.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        return "a workbook"
    with table.open(encoding="utf-8-sig", errors="replace") as file:
        start = file.read(4096)
    # A title such as "[Draft]" may stand above a header.
    found = re.match(r'\s*(\{\s*["}]|\[\s*[\[{"\]]|<[?!A-Za-z][^>]*>\s*<)', start)
    return FIRST_CHARACTERS[found[1][0]] if found else None
