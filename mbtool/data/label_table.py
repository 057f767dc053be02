"""A CSV file that gives each image's path and its label."""

import re
import unicodedata
from contextlib import suppress
from pathlib import Path

from mbtool.data.cells import GUARDED_FORMULA
from mbtool.data.csv_rows import CsvTable, read_csv_table
from mbtool.data.folders import LabelledPath, Listing
from mbtool.data.names import class_name, from_text
from mbtool.errors import MbtoolError

# The usual headers, without spaces, hyphens or underscores.
HEADERS = {
    "path": re.compile(r"(image|img|photo|picture)?(file)?(path|name)?s?|fname"),
    "label": re.compile(r"(label|class|category|choice|target|annotation)(name|label)?(e?s)?"),
}
WEIGHT_COLUMN = "evidence_weight"


def is_label_table(table: Path) -> bool:
    """As opposed to one of regression tasks, which may have columns of any other name too."""

    def is_either(names: list[str]) -> bool:
        return _is_header(names) or {"task", "y"} <= {*names}

    names = parsed.names if (parsed := read_csv_table(table, is_either)) else []
    return {"path", "label"} <= {*names} or (_is_header(names) and not {"task", "y"} <= {*names})


def read_label_table(table: Path) -> tuple[CsvTable, list[int]]:
    """With the columns of its paths and of its labels."""
    parsed = read_csv_table(table, _is_header) or read_csv_table(
        table, lambda n: _columns_for("path", n)
    )
    if not parsed:
        raise MbtoolError(
            f"{table} has no column named 'path'.", "Make row 1 a header: path,label."
        )
    return parsed, [_column(table, parsed, role) for role in HEADERS]


def in_label_table(table: Path) -> Listing:
    parsed, columns = read_label_table(table)
    files, guesses, weights = list[LabelledPath](), dict[int, float](), dict[int, float]()
    outsiders = list[tuple[Path, float]]()
    for row, cells in parsed.body:
        written, label = (GUARDED_FORMULA.sub("", cells[column]) for column in columns)
        if label and not written:
            raise MbtoolError(f"{table}, row {row} has no path.", "Add it, or clear the label.")
        named = dict(zip(parsed.names, cells, strict=False))
        weight = evidence_weight(named, f"{table}, row {row}")
        if label:
            if (confidence := _confidence_if_guess(label, named)) is not None:
                guesses[len(files)] = confidence
            if weight is not None:
                weights[len(files)] = weight
            files.append(LabelledPath(located(table, written), class_name(label)))
        elif written and named.get("how") in ("none", "checked"):
            outsiders.append((located(table, written), weight or 0.0))
    if not files or any(_exists(path) for path, _ in files):
        return Listing(files, [], None, guesses, weights, outsiders)
    problem = MbtoolError(
        f"None of the {len(files)} files that {table} lists is there, such as {files[0].path}.",
        "Its paths start from its own folder. Move it to where they hold, or give full paths.",
    )
    return Listing(files, [str(problem)], problem)


def evidence_weight(row: dict[str, str], where: str) -> float | None:
    """What a row counts for in a bound on errors, or None if nothing says how it was chosen.

    A row of the labelling page or of a table of predictions was picked by someone who saw the
    classifier's answers, so it counts for nothing unless it has a weight.
    """
    if not (cell := row.get(WEIGHT_COLUMN)):
        is_picked = row.get("how") in ("labelled", "checked", "none")
        return 0.0 if is_picked or {"confidence", "set"} <= row.keys() else None
    with suppress(ValueError):
        if 0 <= (weight := float(cell.replace(",", "."))) <= 1:
            return weight
    raise MbtoolError(
        f"{where}: the {WEIGHT_COLUMN} is '{cell}', which is no number from 0 to 1.",
        "Put back what mbtool wrote there, or else 0.",
    )


def _confidence_if_guess(label: str, row: dict[str, str]) -> float | None:
    """A guess is a row as `predict --csv` wrote it, which no one has corrected or checked."""
    in_set = GUARDED_FORMULA.sub("", row.get("set", ""))
    is_first = re.match(rf"{re.escape(label)}\s*(\||$)", in_set)
    if not (row.get("confidence") and is_first) or row.get("checked"):
        return None
    number = re.search(r"\d*[.,]?\d+", row["confidence"])  # it only ranks the guesses
    return float(number[0].replace(",", ".")) if number else 0.0


def _is_header(names: list[str]) -> bool:
    return all(_columns_for(role, names) for role in HEADERS)


def _columns_for(role: str, names: list[str]) -> list[int]:
    """`path` and `label` themselves win over their synonyms."""
    plain = [re.sub(r"[\s_-]", "", name) for name in names]
    usual = [
        column
        for column, name in enumerate(plain)
        if HEADERS[role].fullmatch(name) and name not in ("", "s", "name", "names")
    ]
    return [column for column in usual if plain[column] == role] or usual


def _column(table: Path, parsed: CsvTable, role: str) -> int:
    where, columns = f"{table}, row {parsed.header_row}", _columns_for(role, parsed.names)
    if not columns:
        raise MbtoolError(
            f"{where} needs one column named 'path' and one named 'label'.",
            "Use a header like path,label.",
        )
    if len(columns) > 1:
        names = " and ".join(repr(parsed.header[column]) for column in columns)
        raise MbtoolError(
            f"{where}: the columns {names} could each be the {role}.",
            f"Name the right one '{role}', and no other.",
        )
    return columns[0]


def located(table: Path, written: str) -> Path:
    """A table may come from a system with other separators, or another spelling of accents."""
    slashed = from_text(written).replace("\\", "/")
    spellings = [written, *(unicodedata.normalize(form, slashed) for form in ("NFC", "NFD"))]
    folders = [table.parent, *([table.resolve().parent] if table.is_symlink() else [])]
    places = (folder / each for folder in folders for each in spellings)
    return next(filter(_exists, places), table.parent / written)


def _exists(path: Path) -> bool:
    try:
        return path.exists()
    except OSError:  # a name that is too long, or a folder that may not be entered
        return False
