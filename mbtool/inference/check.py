"""A check for scripts: a sample to judge, its table, and the classifier that it vouches for."""

import os
import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

import msgspec

from mbtool.errors import MbtoolError, UsageError
from mbtool.images.blank_table import HEADER, rows_to_label
from mbtool.images.boxes import Box, box_in, with_box
from mbtool.images.label_table import read_label_table
from mbtool.images.reference import ImageRef
from mbtool.inference import storage
from mbtool.inference.certificate import CheckReport
from mbtool.inference.options import Options
from mbtool.inference.sample import Sample
from mbtool.io.csv_reading import CsvTable
from mbtool.io.csv_writing import GUARDED_FORMULA, path_cell, write_rows
from mbtool.io.outputs import check_unedited, output_file
from mbtool.names import some_of
from mbtool.runs.run import CLASSIFIER_FILES
from mbtool.workspace import Workspace

SUFFIX, CELLS = ".check.h5", "cells.json"  # the file beside a table, and its paths as written

AnyPath = str | os.PathLike[str]


class Check:
    """A random sample of a folder, for a person to judge. Get one from `Classifier.draw_check`.

    It keeps the classifier as it was when the sample was drawn.

    Attributes:
        paths: The images to judge, in random order.

    Examples:
        >>> check = classifier.draw_check(["new_images/"], count=4)
        >>> len(check.paths)
        4
    """

    def __init__(self, sample: Sample, classifier: dict[str, bytes], workspace: Workspace) -> None:
        self.sample, self._classifier, self._workspace = sample, classifier, workspace

    @property
    def paths(self) -> list[str]:
        return list(self.sample.paths)

    def within(self, max_error: float | None) -> "Check":
        """The same check, for another limit on errors. None keeps its own.

        Examples:
            >>> classifier.draw_check(["new_images/"]).within(0.2).sample.limits.max_error
            0.2
        """
        limits = Options(**self.sample.limits._asdict()).but(max_error=max_error).limits
        return Check(replace(self.sample, limits=limits), self._classifier, self._workspace)

    def report(self, verdicts: Mapping[str, str], by: str | None = None) -> CheckReport:
        """Estimate the errors and the classes' counts in the whole folder.

        Args:
            verdicts: The true class of each of `paths`. It may be one that the classifier lacks.
            by: A column of the table that was drawn from, to count the classes by.

        Raises:
            MbtoolError: An image of the sample has no verdict, or another image has one.

        Examples:
            >>> check = classifier.draw_check(["new_images/"])
            >>> check.report({path: path.split("/")[1] for path in check.paths}).error.interval
            (0.0, 0.0)
        """
        counts = self.sample.counts_by(by, verdicts) if by else None
        return replace(self.sample.report(verdicts), by=counts)

    def save(self, name: str, verdicts: Mapping[str, str], force: bool = False) -> None:
        """Keep the classifier as a run, which decides by the threshold that this check earned.

        Args:
            name: The run's name.
            verdicts: As for `report`. They teach the classifier nothing.
            force: Whether to replace a saved classifier of that name.

        Examples:
            >>> check = classifier.draw_check(["new_images/"])
            >>> check.save("checked", {path: path.split("/")[1] for path in check.paths})
            >>> next(load("checked").adapt().predict(["new_images/"])).decision
            'review'
        """
        certificate = self.sample.certificate(verdicts)
        files = storage.certified(self._classifier, certificate, self.sample.limits)
        storage.save_as_run(self._workspace, name, files, force)

    def write(self, table: AnyPath, force: bool = False, extending: AnyPath | None = None) -> None:
        """Write the sample as a CSV file to fill in, and all else in a file beside it.

        Args:
            table: The CSV file. The other file has the same name, followed by `.check.h5`.
            force: Whether to replace a file that is not a sample with its labels still blank.
            extending: The table of the check that this one extends, whose verdicts and columns are
                carried over. It may be `table` itself.

        Examples:
            >>> classifier.draw_check(["new_images/"]).write("sample.csv")
        """
        out, images = Path(table), list(map(ImageRef.named, self.paths))
        for place, row in enumerate(self.sample.rows):
            own = {name: cells[row] for name, cells in self.sample.columns.items()}
            images[place] = replace(images[place], columns=own)
        self.check_room_for(out, force, extending)
        rows, delimiter = rows_to_label(images, self.sample.weights.tolist(), out), ","
        if extending:
            rows, delimiter = _with_earlier(rows, Path(extending))
        cells = msgspec.json.encode([path_cell(path, out) for path in self.paths])
        encoding = "utf-8-sig" if extending else "utf-8"  # it has been through a spreadsheet
        with output_file(out) as draft, draft.open("w", encoding=encoding, newline="") as file:
            write_rows(file, rows, delimiter)
            self.sample.save(_beside(out), self._classifier | {CELLS: cells})

    @staticmethod
    def check_room_for(table: Path, force: bool, extending: AnyPath | None = None) -> None:
        """Refuse to replace `table` without `force`, unless it is empty or a blank sample."""
        if extending and table.exists() and table.samefile(extending):
            return
        if table.exists() and not table.is_file():
            raise UsageError(f"{table} is no ordinary file.", "Name one, such as sample.csv.")
        check_unedited(table, force, _is_blank, "is not a blank sample")


def read_check(table: AnyPath, *, workspace: AnyPath | None = None) -> tuple[Check, dict[str, str]]:
    """Open a sample that `Check.write` or `mbtool check draw` wrote.

    Args:
        table: The CSV file. Its rows may have been sorted, and columns added.
        workspace: Where `Check.save` keeps the classifier, as for `load`.

    Returns:
        The check, and the verdicts that have been filled in.

    Raises:
        MbtoolError: Rows were added or removed, or the file beside the table is missing.

    Examples:
        >>> classifier.draw_check(["new_images/"]).write("sample.csv")
        >>> check, verdicts = read_check("sample.csv")
        >>> len(check.paths), verdicts
        (6, {})
    """
    rows = _rows_of(Path(table))
    sample, attached = _stored_for(Path(table), {cell for cell, _ in rows})
    paths = dict(zip(_cells_in(attached), sample.paths, strict=True))
    found, drawn = Counter(cell for cell, _ in rows), Counter(paths.keys())
    for what, cells in (("added to", found - drawn), ("removed from", drawn - found)):
        if cells:
            raise UsageError(
                f"Rows were {what} {table}: {some_of([each or '(no path)' for each in cells])}.",
                "Undo that. The figures hold only for the sample as it was drawn.",
            )
    # Only the known names are taken, since they become the names of files.
    classifier = {name: attached[name] for name in CLASSIFIER_FILES}
    check = Check(sample, classifier, Workspace.at(Path(workspace) if workspace else None))
    return check, {paths[cell]: label for cell, label in rows if label}


def _with_earlier(rows: list[list[str]], earlier: Path) -> tuple[list[list[str]], str]:
    """A larger sample's rows in the columns of the earlier table, with all that was filled in."""
    (parsed, (path, label)), (header, *body) = read_label_table(earlier), rows
    names = [{path: "path", label: "label"}.get(n, name) for n, name in enumerate(parsed.names)]
    keys = [_key_of(parsed, path, number, cells, earlier) for number, cells in parsed.body]
    filled = dict(zip(keys, (cells for _, cells in parsed.body), strict=True))
    drawn, merged = _cells_in(_stored_for(earlier, {*keys} - {""})[1]), [parsed.header]
    for row, key in zip_longest(body, drawn):
        own = {x: cell for x, cell in zip(header, row, strict=True) if x != "label"}
        pairs = zip_longest(names, filled.get(key, ()), fillvalue="")
        merged.append([own.get(name, cell) for name, cell in pairs])
    return merged, parsed.delimiter


def _is_blank(table: Path) -> bool:
    if not _beside(table).exists():
        return False
    parsed, (_, label) = read_label_table(table)
    own = _stored_for(table, set())[0].columns
    is_own = parsed.names[: len(HEADER)] == HEADER and len(parsed.names) - len(HEADER) - len(
        own
    ) in (0, len(Box._fields))
    return is_own and not any(cells[label] for _, cells in parsed.body)


def _beside(table: Path) -> Path:
    return table.with_name(table.name + SUFFIX)


def _rows_of(table: Path) -> list[tuple[str, str]]:
    """The path and the label of each row that is not blank."""
    parsed, (path, label) = read_label_table(table)
    rows = (
        (_key_of(parsed, path, number, cells, table), GUARDED_FORMULA.sub("", cells[label]))
        for number, cells in parsed.body
    )
    return [row for row in rows if any(row)]


def _key_of(parsed: CsvTable, path: int, number: int, cells: list[str], table: Path) -> str:
    box = box_in(dict(zip(parsed.names, cells, strict=False)), f"{table}, row {number}")
    return _plain(with_box(cells[path], box))


def _plain(cell: str) -> str:
    """A path cell in a normal form, which survives a spreadsheet or another system."""
    return unicodedata.normalize("NFC", GUARDED_FORMULA.sub("", cell).strip().replace("\\", "/"))


def _cells_in(attached: dict[str, bytes]) -> list[str]:
    return list(map(_plain, msgspec.json.decode(attached.get(CELLS, b"[]"), type=list[str])))


def _stored_for(table: Path, cells: set[str]) -> tuple[Sample, dict[str, bytes]]:
    """Load the table's check file. If the table was renamed, find that file by the rows."""
    if _beside(table).exists():
        return Sample.load(_beside(table))
    others = map(Sample.load, sorted(table.parent.glob(f"[!.]*{SUFFIX}")))
    if len(same := [each for each in others if {*_cells_in(each[1])} == cells]) == 1:
        return same[0]
    raise MbtoolError(
        f"{_beside(table)} is missing, and with it the answers that {table} is to check.",
        "Keep the two files of `mbtool check draw` together, and rename both or neither.",
    )
