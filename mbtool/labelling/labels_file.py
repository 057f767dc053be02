"""The user's labels, in a CSV file that serves as a support set."""

import codecs
import csv
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

from filelock import FileLock, Timeout

from mbtool.data.cells import FORMULA, GUARDED_FORMULA
from mbtool.data.label_table import WEIGHT_COLUMN, evidence_weight, read_label_table
from mbtool.data.locating import files_named
from mbtool.data.names import as_text, class_name
from mbtool.errors import MbtoolError, UsageError
from mbtool.outputs import output_file

# "none" is none of the classes. So is a "checked" with no label, which was judged in a check.
How = Literal["labelled", "checked", "none", "skipped"]
HEADER = ["path", "label", "how"]


class Mark(NamedTuple):
    """What the user has said of an image."""

    label: str
    how: How


def key_of(path: str | Path) -> str:
    """The same for every way of writing a path. A link is an image of its own."""
    folder, name = os.path.split(path)
    return os.path.join(os.path.realpath(folder), name)  # noqa: PTH118 (Path is slow)


@contextmanager
def opened_labels(path: Path) -> Iterator["LabelsFile"]:
    """Held against other servers, which would write over each other."""
    real = path.resolve()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        held = FileLock(real.with_name(f".{real.name}.lock")).acquire(blocking=False)
    except Timeout:
        cause = f"Another `mbtool label` is using {path}."
        raise MbtoolError(cause, "Use its page, stop it, or name other --labels.") from None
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
        self.weights: dict[str, float | None] = {}  # of those marks, as evidence
        self._rows: dict[str, list[str]] = {}
        self._stamp: object = None
        self._delimiter, self._encoding = ",", "utf-8"  # a spreadsheet's own are kept
        self._read()

    def has_changed_elsewhere(self) -> bool:
        """If so, it has been read again."""
        if changed := self._stamp != self._stamp_now():
            self._read()
        return changed

    def update(self, changes: Mapping[str, Mark | None], drawn: Mapping[str, float]) -> None:
        """By each image's key. When this returns, they are on the disk.

        `drawn` has the weights of images that were drawn at random. A correction keeps its weight.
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
            row[label_column] = FORMULA.sub("'", row[label_column])
            if WEIGHT_COLUMN in names and (not mark or mark.how == "skipped"):
                row[names.index(WEIGHT_COLUMN)] = ""
            elif key in drawn:
                row[names.index(WEIGHT_COLUMN)] = f"{drawn[key]:.4g}"
            marks.pop(key, None)
            if mark:
                marks[key] = mark
                weights[key] = evidence_weight(dict(zip(names, row, strict=True)), str(self.path))
            if sum(map(bool, row)) > 1:
                rows[key] = row
        with (
            output_file(self.path) as draft,
            draft.open("w", encoding=self._encoding, newline="") as file,
        ):
            writer = csv.writer(file, delimiter=self._delimiter, lineterminator="\n")
            writer.writerows([header, *rows.values()])
            file.flush()
            os.fsync(file.fileno())
        self._header, self._rows, self._stamp = header, rows, self._stamp_now()
        self.marks, self.weights = marks, weights

    def _read(self) -> None:
        stamp, header, columns, body = self._stamp_now(), HEADER, [0, 1], []
        if self.path.exists() and self.path.stat().st_size:
            table, columns = read_label_table(self.path)
            if table.header_row > 1 or {"confidence", "set"} <= {*table.names}:
                raise UsageError(
                    f"{self.path} holds predictions or titles, which labelling would spoil.",
                    "Give it with --support, and name a new file with --labels.",
                )
            header, body = table.header + ["how"] * ("how" not in table.names), table.body
            has_mark = self.path.read_bytes().startswith(codecs.BOM_UTF8)
            self._delimiter, self._encoding = table.delimiter, "utf-8-sig" if has_mark else "utf-8"
        self._header, names = header, [name.lower() for name in header]
        self._columns = [*columns, names.index("how")]
        rows, marks, weights = dict[str, list[str]](), {}, {}
        written = (GUARDED_FORMULA.sub("", cells[columns[0]]) for _, cells in body)
        places = files_named(self.path, list(filter(None, written)))
        for number, cells in body:
            row = cells + [""] * (len(header) - len(cells))
            path = GUARDED_FORMULA.sub("", row[columns[0]])
            key = key_of(places[path]) if path else f"row {number}"
            rows[key] = row = self._merged(rows.get(key, row), row, number)
            label, how = (GUARDED_FORMULA.sub("", row[each]) for each in self._columns[1:])
            if path and (mark := _mark_of(class_name(label), how)):
                named = dict(zip(names, row, strict=False))
                marks[key], weights[key] = (
                    mark,
                    evidence_weight(named, f"{self.path}, row {number}"),
                )
        self._rows, self.marks, self.weights, self._stamp = rows, marks, weights, stamp

    def _merged(self, earlier: list[str], later: list[str], number: int) -> list[str]:
        """Two rows for one image."""
        pairs = list(zip(earlier, later, strict=True))
        if any(a and b and a != b for n, (a, b) in enumerate(pairs) if n != self._columns[0]):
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
        return Mark(label, "labelled")
    return {"none": Mark("", "none"), "skipped": Mark("", "skipped")}.get(how)


def _path_cell(key: str, folder: Path) -> str:
    """Relative if the image is below the file, so that the two can move together."""
    path = Path(key)
    text = as_text(path.relative_to(folder) if path.is_relative_to(folder) else path)
    return f"./{text}" if FORMULA.match(text) or text[0].isspace() else text
