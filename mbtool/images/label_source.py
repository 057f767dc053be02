"""A folder, archive or table of labelled images, with what a user has said of how to read it."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class LabelSource(os.PathLike[str]):
    """A path to labelled images, with options for reading them. It goes wherever a path would.

    Attributes:
        path: A folder of class folders, an archive of one, or a CSV file.
        path_column: The header of a table's paths, if it is none of the usual ones.
        label_column: The header of its labels, likewise.
        keep_classes: Real classes whose names would be taken to mean no label, such as "NA".
        box_columns: The headers of a box's xmin, ymin, xmax and ymax, or of its corner and size.

    Examples:
        >>> source = LabelSource("examples_by_class/", keep_classes=["unlabelled"])
        >>> load("builtin:characters").adapt(source).classes
        ['arc', 'hook', 'zigzag']
    """

    path: str | os.PathLike[str]
    path_column: str | None = None
    label_column: str | None = None
    keep_classes: Collection[str] = ()
    box_columns: Sequence[str] = ()

    def __fspath__(self) -> str:
        return os.fspath(self.path)


def as_source(given: str | os.PathLike[str]) -> LabelSource:
    return given if isinstance(given, LabelSource) else LabelSource(given)
