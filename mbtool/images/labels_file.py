"""The user's labels, in a CSV file that serves as a support set."""

import codecs
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from filelock import FileLock, Timeout

from mbtool.errors import MbtoolError, UsageError
from mbtool.images.boxes import box_in
from mbtool.images.label_columns import is_of_answers
from mbtool.images.label_table import (
    MEANT,
    WEIGHT_COLUMN,
    evidence_weight,
    read_label_table,
)
from mbtool.images.locating import files_named
from mbtool.images.markers import is_marker
from mbtool.io import privacy
from mbtool.io.csv_writing import FORMULA, GUARDED_FORMULA, text_cell, write_rows
from mbtool.io.outputs import output_file
from mbtool.names import as_text, class_name
from mbtool.workspace import name_from

# "none" means that the image is of none of the classes.
# "checked" is a verdict from a check. Without a label, it too means none of the classes.
# "confirmed" is a suspect label that the user has chosen to keep.
How = Literal["labelled", "confirmed", "checked", "none", "skipped"]
HEADER = ["path", "label", "how"]


class Mark(NamedTuple):
    """What the user has said of an image."""

    label: str
    how: How


def key_of(path: str | Path) -> str:
    """An image's key: its absolute path, which is the same however the path was written.

    Only the folder is resolved, so a symbolic link to an image counts as an image of its own.
    """
    return keys_of([os.fspath(path)])[0]


def keys_of(paths: Iterable[str]) -> list[str]:
    real, join = cache(os.path.realpath), os.path.join  # Path is slow
    return [join(real(folder), name) for folder, name in map(os.path.split, paths)]


def labels_file_for(images: Sequence[str]) -> Path:
    """Choose the default labels file, so that the labels of different folders are not mixed.

    It is labels.csv, unless that labels only other images, or labels-FOLDER.csv has more of these.
    """
    usual, roots = Path("labels.csv"), [Path(each).resolve() for each in images]
    own = Path(f"labels-{name_from(as_text(roots[0].name))}.csv")

    def is_about(table: Path) -> Iterator[bool]:
        return (any(map(Path(key).is_relative_to, roots)) for key in LabelsFile(table).marks)

    about = list(is_about(usual))
    return own if (about and not any(about)) or sum(is_about(own)) > sum(about) else usual


@contextmanager
def opened_labels(path: Path) -> Iterator["LabelsFile"]:
    """Open and lock the labels file, so that two servers cannot overwrite each other's labels."""
    real = path.resolve()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        held = FileLock(real.with_name(f".{real.name}.lock")).acquire(blocking=False)
    except Timeout:
        cause = f"Another `mbtool label` or job is using {path}."
        raise MbtoolError(cause, "Use its page, stop it, or give --labels another file.") from None
    except OSError as error:
        cause = f"{path} cannot be kept in {real.parent}: {error.strerror}."
        raise MbtoolError(
            cause, "Name a file in a folder that you may write to, with --labels."
        ) from error
    with held:
        yield LabelsFile(path)


class LabelsFile:
    """Columns and rows that the user adds are kept, even while the page is open."""

    def __init__(self, path: Path) -> None:
        self.path, self._header, self._columns = path, HEADER, [0, 1, 2]
        self.marks: dict[str, Mark] = {}  # by each image's key, the latest last
        self.weights: dict[str, float | None] = {}  # each mark's weight as evidence
        self._rows: dict[str, list[str]] = {}
        self.row_numbers: dict[str, int] = {}
        # Why the file could not be read again. Until it is mended, the last good marks are used.
        self.problem: MbtoolError | None = None
        self._stamp: object = None
        # These follow the file that is read, so that saving keeps a spreadsheet's format.
        self._delimiter, self._encoding = ",", "utf-8"
        self._read()

    def has_changed_elsewhere(self) -> bool:
        """Whether another program has changed the file. If so, this also reads it again."""
        if changed := self._stamp != self._stamp_now():
            self._stamp, self.problem = self._stamp_now(), None
            try:
                self._read()
            except MbtoolError as error:
                self.problem = error
        return changed

    def beside(self, suffix: str) -> Path:
        """A hidden file that goes with this one."""
        return self.path.with_name(f".{self.path.name}.{suffix}")

    @property
    def blanks(self) -> list[str]:
        """The keys of the rows that mbtool has asked for, and that still await their labels."""
        if WEIGHT_COLUMN not in (names := [name.lower() for name in self._header]):
            return []
        column = names.index(WEIGHT_COLUMN)
        return [key for key, row in self._rows.items() if row[column] and key not in self.marks]

    def with_full_paths(self, keys: Collection[str]) -> list[list[str]]:
        """The header and these images' rows, with absolute paths so that a copy works anywhere."""
        column, rows = self._columns[0], (x for x in self._rows.items() if x[0] in keys)
        named = ((text_cell(as_text(key)), row) for key, row in rows)
        return [self._header, *([*x[:column], cell, *x[column + 1 :]] for cell, x in named)]

    def update(
        self,
        changes: Mapping[str, Mark | None],
        drawn: Mapping[str, float],
        asked: Collection[str] = (),
    ) -> None:
        """Set or clear marks, given by each image's key. They are on the disk when this returns.

        `drawn` has the images' weights as evidence. A corrected label keeps the weight that its row
        had. The rows of those that are `asked` stay though they are blank, for the user to fill in.
        """
        header, folder = self._header, self.path.parent.resolve()
        names = [name.lower() for name in header]
        if WEIGHT_COLUMN not in names and drawn.keys() & changes.keys():
            header, names = [*header, WEIGHT_COLUMN], [*names, WEIGHT_COLUMN]
        rows = {key: row + [""] * (len(header) - len(row)) for key, row in self._rows.items()}
        marks, weights = dict(self.marks), dict(self.weights)
        path_column, label_column, how_column = self._columns
        for key, mark in changes.items():
            row = rows.pop(key, [""] * len(header))
            row[path_column] = row[path_column] or _path_cell(key, folder)
            row[label_column], row[how_column] = mark or ("", "")
            row[label_column] = text_cell(row[label_column])
            is_asked = not mark and key in asked
            if WEIGHT_COLUMN in names and (not mark or mark.how == "skipped") and not is_asked:
                row[names.index(WEIGHT_COLUMN)] = ""
            elif key in drawn:
                row[names.index(WEIGHT_COLUMN)] = f"{drawn[key]:.4g}"
            marks.pop(key, None)
            if mark:
                marks[key] = mark
                weights[key] = evidence_weight(dict(zip(names, row, strict=True)), str(self.path))
            if sum(map(bool, row)) > 1:
                rows[key] = row
        self._write(header, rows)
        self.marks, self.weights = marks, weights

    def move(self, places: Mapping[str, str]) -> None:
        """Point the rows of these keys at the new keys of their images. They keep all else."""
        folder, column, rows = self.path.parent.resolve(), self._columns[0], {}
        for key, row in self._rows.items():
            if key in places:
                rows[places[key]] = [
                    *row[:column],
                    _path_cell(places[key], folder),
                    *row[column + 1 :],
                ]
            else:
                rows.setdefault(key, row)
        self._write(self._header, rows)
        self.marks = {places.get(key, key): mark for key, mark in self.marks.items()}
        self.weights = {places.get(key, key): each for key, each in self.weights.items()}

    def _write(self, header: list[str], rows: dict[str, list[str]]) -> None:
        with (
            output_file(self.path) as draft,
            draft.open("w", encoding=self._encoding, newline="") as file,
        ):
            write_rows(file, [header, *rows.values()], self._delimiter)
            file.flush()
            os.fsync(file.fileno())
        self._header, self._rows, self._stamp = header, rows, self._stamp_now()
        self.row_numbers = {key: number for number, key in enumerate(rows, 2)}

    def _read(self) -> None:
        stamp, header, columns, body = self._stamp_now(), HEADER, [0, 1], []
        if self.path.exists() and self.path.stat().st_size:
            privacy.note(self.path)
            table, columns = read_label_table(self.path)
            if table.header_row > 1 or is_of_answers(table.names):
                raise UsageError(
                    f"{self.path} holds predictions or title rows, which labelling would spoil.",
                    "Give it with --support, and name a new file with --labels.",
                )
            if any(
                box_in(dict(zip(table.names, x, strict=False)), f"{self.path}, row {n}")
                for n, x in table.body
            ):
                raise UsageError(
                    f"{self.path} has boxes, and the page labels whole images.",
                    "Give it with --support, and name a new file with --labels.",
                )
            header, body = table.header + ["how"] * ("how" not in table.names), table.body
            has_mark = self.path.read_bytes().startswith(codecs.BOM_UTF8)
            self._delimiter, self._encoding = table.delimiter, "utf-8-sig" if has_mark else "utf-8"
        names = [name.lower() for name in header]
        columns = [*columns, names.index("how")]
        rows, marks, weights, numbers = dict[str, list[str]](), {}, {}, {}
        written = (GUARDED_FORMULA.sub("", cells[columns[0]]) for _, cells in body)
        places = files_named(self.path, list(filter(None, written)))
        for number, cells in body:
            row = cells + [""] * (len(header) - len(cells))
            path = GUARDED_FORMULA.sub("", row[columns[0]])
            key = key_of(places[path]) if path else f"row {number}"
            rows[key] = row = self._merged(rows.get(key, row), row, number, columns[0])
            label, how = (GUARDED_FORMULA.sub("", row[each]) for each in columns[1:])
            numbers[key], how = number, how.lower()
            if how not in ("", *get_args(How)):
                raise UsageError(
                    f"{self.path}, row {number} has '{how}' in the column 'how'.",
                    f"Write {', '.join(get_args(How))} or nothing.",
                )
            label = "" if is_marker(label, in_table=True) and how not in MEANT else label
            if path and (mark := _mark_of(class_name(label), how)):
                named = dict(zip(names, row, strict=False))
                marks[key], weights[key] = (
                    mark,
                    evidence_weight(named, f"{self.path}, row {number}"),
                )
        self._header, self._columns, self.row_numbers = header, columns, numbers
        self._rows, self.marks, self.weights, self._stamp = rows, marks, weights, stamp

    def _merged(self, earlier: list[str], later: list[str], number: int, paths: int) -> list[str]:
        """Merge two rows for the same image, and refuse them if they disagree."""
        pairs = list(zip(earlier, later, strict=True))
        if any(a and b and a != b for n, (a, b) in enumerate(pairs) if n != paths):
            raise UsageError(
                f"{self.path}, row {number} disagrees with an earlier row for the same image.",
                "Delete one of the two.",
            )
        return [a or b for a, b in pairs]

    def _stamp_now(self) -> object:
        status = self.path.stat() if self.path.exists() else None
        return status and (status.st_ino, status.st_mtime_ns, status.st_size)


def _mark_of(label: str, how: str) -> Mark | None:
    if how == "checked":
        return Mark(label, "checked")
    if label:
        return Mark(label, "confirmed" if how == "confirmed" else "labelled")
    return {"none": Mark("", "none"), "skipped": Mark("", "skipped")}.get(how)


def _path_cell(key: str, folder: Path) -> str:
    """Write the path as relative if it lies in `folder`, so that the folder can be moved."""
    path = Path(key)
    text = as_text(path.relative_to(folder) if path.is_relative_to(folder) else path)
    # Unlike an apostrophe, "./" leaves a path that any program can use.
    return text_cell(f"./{text}" if FORMULA.match(text[0]) else text)
