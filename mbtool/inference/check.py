"""A check for scripts: a sample to judge, its table, and the classifier that it vouches for."""

import os
import stat
import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import msgspec

from mbtool.errors import MbtoolError, UsageError
from mbtool.images.blank_table import HEADER, rows_to_label
from mbtool.images.boxes import Box, box_in, with_box
from mbtool.images.label_table import read_label_table
from mbtool.inference import check_file, support_file
from mbtool.inference.check_report import CheckReport
from mbtool.inference.drawn import Drawn
from mbtool.inference.saving import SUPPORT_FILE, new_classifier
from mbtool.io.csv_writing import GUARDED_FORMULA, path_cell, write_rows
from mbtool.io.outputs import output_file
from mbtool.names import some_of
from mbtool.runs.run import Run
from mbtool.workspace import Workspace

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

    def __init__(self, drawn: Drawn, classifier: dict[str, bytes], workspace: Workspace) -> None:
        self.drawn, self._classifier, self._workspace = drawn, classifier, workspace

    @property
    def paths(self) -> list[str]:
        return list(self.drawn.paths)

    def report(self, verdicts: Mapping[str, str]) -> CheckReport:
        """Estimate the errors and the classes' counts in the whole folder.

        Args:
            verdicts: The true class of each of `paths`. It may be one that the classifier lacks.

        Raises:
            MbtoolError: An image of the sample has no verdict, or another image has one.

        Examples:
            >>> check = classifier.draw_check(["new_images/"])
            >>> check.report({path: path.split("/")[1] for path in check.paths}).error.interval
            (0.0, 0.0)
        """
        return self.drawn.report(verdicts)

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
        evidence = self.drawn.evidence(verdicts)
        with new_classifier(self._workspace, name, force) as draft:
            draft.mkdir()
            for file, content in self._classifier.items():
                (draft / file).write_bytes(content)
            encoder = Run(draft).settings.inputs.pretrained
            support = support_file.load(draft / SUPPORT_FILE, encoder)
            choices = support.choices.but(**self.drawn.limits._asdict())
            report = msgspec.json.encode(self.report(verdicts)).decode()
            support = replace(support, choices=choices, verdicts=evidence, check_report=report)
            support_file.save(draft / SUPPORT_FILE, support, encoder.patch_width if encoder else 0)

    def write(self, table: AnyPath, force: bool = False) -> None:
        """Write the sample as a CSV file to fill in, and all else in a file beside it.

        Args:
            table: The CSV file. The other file has the same name, followed by `.check.h5`.
            force: Whether to replace a file that is not a sample with its labels still blank.

        Examples:
            >>> classifier.draw_check(["new_images/"]).write("sample.csv")
        """
        out = Path(table)
        check_room_for(out, force)
        cells = [path_cell(path, out) for path in self.paths]
        with output_file(out) as draft, draft.open("w", encoding="utf-8", newline="") as file:
            write_rows(file, rows_to_label(self.paths, self.drawn.weights.tolist(), out))
            check_file.save(_beside(out), check_file.Kept(self.drawn, cells, self._classifier))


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
    kept = _kept_for(Path(table), {cell for cell, _ in rows})
    paths = dict(zip(map(_plain, kept.cells), kept.drawn.paths, strict=True))
    found, drawn = Counter(cell for cell, _ in rows), Counter(paths.keys())
    for what, cells in (("added to", found - drawn), ("removed from", drawn - found)):
        if cells:
            raise UsageError(
                f"Rows were {what} {table}: {some_of([each or '(no path)' for each in cells])}.",
                "Undo that. The figures hold only for the sample as it was drawn.",
            )
    check = Check(kept.drawn, kept.classifier, Workspace.at(Path(workspace) if workspace else None))
    return check, {paths[cell]: label for cell, label in rows if label}


def check_room_for(table: Path, force: bool) -> None:
    """Refuse to replace `table` without `force`, unless it is empty or a blank sample."""
    if table.exists() and not table.is_file():
        raise UsageError(f"{table} is no ordinary file.", "Name one, such as sample.csv.")
    if force or not (table.exists() and table.stat().st_size):
        return
    is_writable = table.stat().st_mode & stat.S_IWUSR
    if not (is_writable and _beside(table).exists() and _is_blank(table)):
        raise UsageError(
            f"{table} is not a blank sample, and would be lost.",
            "Choose another name, or replace it with --force.",
        )


def _is_blank(table: Path) -> bool:
    parsed, (_, label) = read_label_table(table)
    is_own = parsed.names in (HEADER, [*HEADER, *Box._fields])
    return is_own and not any(cells[label] for _, cells in parsed.body)


def _beside(table: Path) -> Path:
    return table.with_name(table.name + check_file.SUFFIX)


def _rows_of(table: Path) -> list[tuple[str, str]]:
    """The path and the label of each row that is not blank."""
    parsed, (path, label) = read_label_table(table)
    rows = []
    for number, cells in parsed.body:
        box = box_in(dict(zip(parsed.names, cells, strict=False)), f"{table}, row {number}")
        rows.append((_plain(with_box(cells[path], box)), GUARDED_FORMULA.sub("", cells[label])))
    return [row for row in rows if any(row)]


def _plain(cell: str) -> str:
    """A path cell in a normal form, which survives a spreadsheet or another system."""
    return unicodedata.normalize("NFC", GUARDED_FORMULA.sub("", cell).strip().replace("\\", "/"))


def _kept_for(table: Path, cells: set[str]) -> check_file.Kept:
    """Load the table's check file. If the table was renamed, find that file by the rows."""
    if _beside(table).exists():
        return check_file.load(_beside(table))
    others = map(check_file.load, sorted(table.parent.glob(f"[!.]*{check_file.SUFFIX}")))
    if len(same := [each for each in others if {*map(_plain, each.cells)} == cells]) == 1:
        return same[0]
    raise MbtoolError(
        f"{_beside(table)} is missing, and with it the answers that {table} is to check.",
        "Keep the two files of `mbtool check draw` together, and rename both or neither.",
    )
