"""A CSV file that gives each image's path and its label."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from mbtool.errors import MbtoolError
from mbtool.images import markers
from mbtool.images.box_columns import Rows
from mbtool.images.folders import Listing
from mbtool.images.label_columns import (
    images_in_rows,
    is_of_answers,
    label_column,
    path_column,
    read_table,
)
from mbtool.images.label_source import LabelSource
from mbtool.images.locating import is_there
from mbtool.images.reference import ImageRef, Label
from mbtool.io.csv_reading import CsvTable
from mbtool.io.csv_writing import GUARDED_FORMULA
from mbtool.names import class_name, some_of

WEIGHT_COLUMN = "evidence_weight"
MEANT = ("labelled", "confirmed", "checked")  # in the page's column `how`: a label of the user's
ONE, ZERO = re.compile(r"1([.,]0*)?|true", re.I), re.compile(r"(0([.,]0*)?|false)?", re.I)


def read_label_table(table: Path) -> tuple[CsvTable, list[int]]:
    """The parsed table, and the numbers of its path column and its label column."""
    parsed = read_table(source := LabelSource(table))
    if (labels := label_column(source, parsed)) is None:
        raise _no_labels(table, parsed)
    return parsed, [path_column(source, parsed), labels]


def in_label_table(source: LabelSource) -> Listing:
    table, parsed = Path(source), read_table(source)
    images, search_warnings = images_in_rows(source, parsed)
    names = _labels(source, parsed, path_column(source, parsed))
    labels, left_out = labels_in_rows(source, parsed.names, parsed.body, images, names)
    warnings = [*markers.warnings_of(left_out), *_unused_names(source, parsed), *search_warnings]
    problem = _problem_of(table, labels)
    warnings += [str(problem)] if problem else []
    return Listing(labels, warnings, problem=problem, root=table.parent, is_table=True)


def labels_in_rows(
    source: LabelSource,
    header: Sequence[str],
    rows: Rows,
    images: Sequence[ImageRef | None],
    names: Iterable[str],
) -> tuple[list[Label], Counter[str]]:
    """The labels, and how often each word for no label was met. `header` is in lower case."""
    labels, left_out = list[Label](), Counter[str]()
    for (row, cells), image, name in zip(rows, images, names, strict=True):
        named = dict(zip(header, cells, strict=False))
        weight = evidence_weight(named, where := f"{Path(source)}, row {row}")
        guess = _confidence_if_guess(name, named, where)
        is_meant = name in source.keep_classes or named.get("how") in MEANT
        if not (is_meant := is_meant or _is_answer(name, named)):
            markers.check_plain(name, where)
        if markers.is_marker(name, in_table=True) and not is_meant:
            left_out[name] += 1
        elif _is_flagged(name, named):
            if guess is None:
                raise MbtoolError(
                    f"{where} is checked, but says both '{name}' and unknown.",
                    f"If it is '{name}', clear its decision. If not, change or clear its label.",
                )
        elif not image:
            if name:
                raise MbtoolError(f"{where} has no path.", "Add it, or clear the label.")
        elif name and guess is not None:
            labels.append(Label(image, class_name(name), "guessed", confidence=guess))
        elif name:
            labels.append(Label.weighing(image, class_name(name), weight))
        elif _is_none_of_the_classes(named, where):
            labels.append(Label.weighing(image, "", weight or 0.0))
    return labels, left_out


def _labels(source: LabelSource, parsed: CsvTable, paths: int) -> Iterator[str]:
    """Each row's label, from the label column or else from a column of 1 and 0 for each class."""
    if (column := label_column(source, parsed)) is not None:
        yield from (GUARDED_FORMULA.sub("", cells[column]) for _, cells in parsed.body)
        return
    if source.label_column:
        raise MbtoolError(
            f"{Path(source)} has no column named '{source.label_column}': only "
            f"{some_of(list(map(repr, parsed.header)))}.",
            "Give --label-column one of those, or name the column 'label'.",
        )
    classes = [column for column, name in enumerate(parsed.header) if name and column != paths]
    flags = [cells[column] for _, cells in parsed.body for column in classes]
    if len(classes) < 2 or not all(ONE.fullmatch(x) or ZERO.fullmatch(x) for x in flags):
        raise _no_labels(Path(source), parsed)
    for row, cells in parsed.body:
        names = [parsed.header[column] for column in classes if ONE.fullmatch(cells[column])]
        if len(names) > 1:
            raise MbtoolError(
                f"{Path(source)}, row {row} gives its image several classes: {some_of(names)}.",
                "Leave it one. mbtool gives each image a single class.",
            )
        yield "".join(names)


def _no_labels(table: Path, parsed: CsvTable) -> MbtoolError:
    return MbtoolError(
        f"{table}, row {parsed.header_row} has no column of labels: only "
        f"{some_of(list(map(repr, parsed.header)))}.",
        "Add a column named 'label', or name the right one with --label-column.",
    )


def _unused_names(source: LabelSource, parsed: CsvTable) -> Iterator[str]:
    """Warn of each column that an option names and this table lacks. Options serve all tables."""
    for role, name in (("path", source.path_column), ("label", source.label_column)):
        if name and name.strip().lower() not in parsed.names:
            yield f"{Path(source)} has no column '{name}', and its column '{role}' is read instead."


def _problem_of(table: Path, labels: list[Label]) -> MbtoolError | None:
    if not labels:
        return MbtoolError(f"Every label in {table} is blank.", "Fill some in, and save the file.")
    files = [Path(each.image.path) for each in labels if each.name]
    if not files or any(map(is_there, files)):
        return None
    return MbtoolError(
        f"None of the {len(files)} files that {table} lists is there, such as {files[0]}.",
        "Move it to the folder of its images or to one above them, or give full paths.",
    )


def _is_flagged(label: str, row: dict[str, str]) -> bool:
    """Whether an earlier release's detector flagged this row, which it also gave its one class."""
    is_whole_set = GUARDED_FORMULA.sub("", row.get("set", "")) == label
    return row.get("decision") == "unknown" and is_whole_set and _is_answer(label, row)


def _is_none_of_the_classes(row: dict[str, str], where: str) -> bool:
    """Whether the labelling page marked this row as none of the classes."""
    is_own_answer = row.get("decision") in ("unknown", "flag") and markers.is_checked(row, where)
    return row.get("how") in ("none", "checked") or is_own_answer


def evidence_weight(row: dict[str, str], where: str) -> float | None:
    """What a row counts for in a bound on errors, or None if nothing says how it was chosen.

    A row of the labelling page or of a table of predictions was picked by someone who saw the
    classifier's answers, so it counts for nothing unless it has a weight.
    """
    if not (cell := row.get(WEIGHT_COLUMN)):
        is_picked = row.get("how") in (*MEANT, "none")
        return 0.0 if is_picked or is_of_answers(row) else None
    with suppress(ValueError):
        if 0 <= (weight := float(cell.replace(",", "."))) <= 1:
            return weight
    raise MbtoolError(
        f"{where}: the {WEIGHT_COLUMN} is '{cell}', which is no number from 0 to 1.",
        "Put back what mbtool wrote there, or else 0.",
    )


def _confidence_if_guess(label: str, row: dict[str, str], where: str) -> float | None:
    """The confidence of a `predict --csv` row that no one has corrected or checked, or None."""
    if not _is_answer(label, row) or markers.is_checked(row, where):
        return None
    found = re.search(r"\d*[.,]?\d+", row.get("confidence") or row.get("unknown", ""))
    number = float(found[0].replace(",", ".")) if found else 0.0  # it only ranks the guesses
    return number if "confidence" in row else 1 - number


def _is_answer(label: str, row: dict[str, str]) -> bool:
    if known := GUARDED_FORMULA.sub("", row.get("known_class", "")):
        return label == known and row.get("decision") in ("pass", "accept")
    in_set = GUARDED_FORMULA.sub("", row.get("set", ""))
    return bool(row.get("confidence") and re.match(rf"{re.escape(label)}\s*(\||$)", in_set))
