"""Finding a user's images, and their labels: from a folder per class, or from a CSV file."""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from mbtool.data.csv_rows import read_sheet
from mbtool.errors import MbtoolError, UsageError

LITTER = {"thumbs.db", "desktop.ini", "__macosx", "@eadir"}
SPLIT_NAMES = {"train", "val", "valid", "validation", "test"}
GUARDED_FORMULA = re.compile(r"^'(?='*[=+\-@])")  # as `predict --csv` writes it


class LabelledPath(NamedTuple):
    path: Path
    label: str | None  # None for a file beside the class folders


def files_under(path: Path, _above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Sorted by path, without hidden files and what file managers leave. A file gives itself."""
    try:
        entries = _entries(path)
    except OSError:  # reading it as an image will give the reason
        yield path
        return
    if (real := path.resolve()) not in _above:  # a link can lead back up
        for name in entries:
            yield from files_under(path / name, _above | {real})


def labelled_paths(path: Path) -> list[LabelledPath]:
    if not path.exists():
        raise UsageError(f"{path} does not exist.", "Name a folder of classes, or a CSV file.")
    return list(_in_class_folders(path) if path.is_dir() else _in_table(path))


def as_text(name: object) -> str:
    """A file name need not be valid text; what is printed or stored must be."""
    return str(name).encode(errors="replace").decode()


def class_name(name: object) -> str:
    """Composed, so that a folder from macOS and a typed label with the same accents are one."""
    return unicodedata.normalize("NFC", as_text(name))


def _entries(folder: Path) -> list[str]:
    names = (entry.name for entry in folder.iterdir())
    return sorted(name for name in names if name[0] != "." and name.lower() not in LITTER)


def _in_class_folders(root: Path) -> Iterator[LabelledPath]:
    entries = [root / name for name in _entries(root)]
    folders = [entry for entry in entries if entry.is_dir()]
    if len(folders) > 1 and {folder.name.lower() for folder in folders} <= SPLIT_NAMES:
        raise UsageError(
            f"The folders in {root} look like splits, not classes.",
            f"Name the one that holds a folder per class, such as {folders[0]}.",
        )
    for entry in entries:
        label = class_name(entry.name) if entry.is_dir() else None
        yield from (LabelledPath(path, label) for path in files_under(entry))


def _in_table(table: Path) -> Iterator[LabelledPath]:
    sheet = read_sheet(table, "path", example="path,label")
    if sheet.names.count("path") != 1 or sheet.names.count("label") != 1:
        raise MbtoolError(
            f"{table}, row {sheet.header_row} needs one column named 'path' and one named 'label'.",
            "Use a header like path,label.",
        )
    for row, cells in sheet.body:
        written, label = (
            GUARDED_FORMULA.sub("", cells[sheet.names.index(name)]) for name in ("path", "label")
        )
        if label and not written:
            raise MbtoolError(f"{table}, row {row} has no path.", "Add it, or clear the label.")
        if label:
            yield LabelledPath(_located(table.parent, written), class_name(label))


def _located(folder: Path, written: str) -> Path:
    """A table may come from a system with other separators, or another spelling of accents."""
    slashed = written.replace("\\", "/")
    spellings = [written, *(unicodedata.normalize(form, slashed) for form in ("NFC", "NFD"))]
    return next((folder / each for each in spellings if (folder / each).exists()), folder / written)
