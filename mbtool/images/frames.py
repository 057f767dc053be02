"""Tables in memory: pandas' DataFrames and Hugging Face's data sets. Neither is imported."""

import os
from collections.abc import Iterator, Mapping
from typing import Any, Protocol, TypeGuard

import numpy as np

from mbtool.errors import UsageError
from mbtool.images.label_columns import columns_for, with_their_rows
from mbtool.images.label_source import LabelSource
from mbtool.images.label_table import labels_in_rows
from mbtool.images.reference import ImageRef, Label
from mbtool.names import some_of

NAME = "The table"  # in messages


class Frame(Protocol):
    """It also has `columns` or `column_names`."""

    def __getitem__(self, column: str, /) -> Any: ...

    def __len__(self) -> int: ...


def is_frame(given: object) -> TypeGuard[Frame]:
    return hasattr(given, "column_names") or (hasattr(given, "columns") and hasattr(given, "shape"))


def images_of(frame: Frame) -> Iterator[ImageRef]:
    return filter(None, _read(frame)[0])


def labels_in(frame: Frame) -> list[Label]:
    images, header, rows = _read(frame)
    names = [name.lower() for name in header]
    column = _only("label", columns_for("label", names, None), header)
    labels = (cells[column] for _, cells in rows)
    # Nothing has been through a spreadsheet, so a label that is there is meant.
    source = LabelSource(NAME, keep_classes={cells[column] for _, cells in rows})
    return labels_in_rows(source, names, rows, images, labels)[0]


def text_of(value: Any) -> str:
    """A cell as a file would have it. pandas makes floats of whole numbers that have gaps."""
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else str(int(value) if float(value).is_integer() else value)
    return "" if value is None or type(value).__name__ in ("NAType", "NaTType") else str(value)


def _read(frame: Any) -> tuple[list[ImageRef | None], list[str], list[tuple[int, list[str]]]]:
    keys = frame.column_names if hasattr(frame, "column_names") else frame.columns
    if isinstance(keys, Mapping):
        cause = f"The data set has the splits {some_of(list(keys))}."
        raise UsageError(cause, "Give one of them, as in data['train'].")
    header, kinds = list(map(str, keys)), getattr(frame, "features", None)
    names = [name.lower() for name in header]
    place = _only(
        "image",
        [n for n, x in enumerate(names) if x == "image"] or columns_for("path", names, None),
        header,
    )
    if isinstance(kinds, Mapping) and hasattr(kind := kinds[keys[place]], "decode"):
        frame = frame.cast_column(keys[place], type(kind)(decode=False))  # or all would be decoded

    def texts(key: Any) -> Iterator[str]:
        classes = getattr(kinds[key], "names", None) if isinstance(kinds, Mapping) else None
        for each in frame[key]:
            yield text_of(
                each if not classes or each is None else classes[each] if each >= 0 else None
            )

    columns = [[""] * len(frame) if n == place else list(texts(x)) for n, x in enumerate(keys)]
    rows = list(enumerate(map(list, zip(*columns, strict=True))))
    images = [_image(each, f"#{number}") for number, each in enumerate(frame[keys[place]])]
    return with_their_rows(images, header, rows, LabelSource(NAME), [place]), header, rows


def _image(cell: Any, name: str) -> ImageRef | None:
    if isinstance(cell, Mapping):  # as Hugging Face keeps an image
        cell = cell.get("bytes") or cell.get("path")
    if isinstance(cell, str | os.PathLike | float | None) or type(cell).__name__ == "NAType":
        return (
            ImageRef.of(os.fspath(cell)) if isinstance(cell, str | os.PathLike) and cell else None
        )
    return ImageRef.of(cell, name)


def _only(role: str, columns: list[int], header: list[str]) -> int:
    if len(columns) != 1:
        cause = f"{NAME} needs one column of {role}s, and has these: {some_of(header)}."
        raise UsageError(cause, f"Name the right one '{role}'.")
    return columns[0]
