"""A user's labelled images, from a folder per class, an archive of those, or a label table."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from mbtool.data.class_splits import in_split_folders
from mbtool.data.folders import LabelledPath, in_class_folders
from mbtool.data.label_table import in_label_table
from mbtool.data.unpacking import is_archive, unpacked
from mbtool.errors import MbtoolError, UsageError


class Labelled(NamedTuple):
    files: list[LabelledPath]
    warnings: list[str]
    problem: MbtoolError | None
    guesses: Mapping[int, float]  # the confidence of each file, by number, whose label is a guess
    weights: Mapping[int, float]
    outsiders: Sequence[tuple[Path, float]]
    root: Path  # that the files' paths start from
    unpacked_to: Path | None = None  # of an archive
    is_table: bool = False
    splits: Mapping[str, str] | None = None  # of each class, if the folders give them


@contextmanager
def labelled_images(path: Path, may_be_split: bool = False) -> Iterator[Labelled]:
    """An archive's files are there until the block ends."""

    def in_folder(root: Path, top: Path | None = None) -> Labelled:
        found = in_split_folders(root) if may_be_split else None
        listing, splits = found or (in_class_folders(root, archive=top and path), None)
        return Labelled(*listing, root=root, unpacked_to=top, splits=splits)

    if not path.exists():
        raise UsageError(f"{path} does not exist.", "Name a folder of classes, or a CSV file.")
    if path.is_dir():
        yield in_folder(path)
    elif is_archive(path):
        with unpacked(path) as (top, root):
            yield in_folder(root, top)
    else:
        yield Labelled(*in_label_table(path), root=path.parent, is_table=True)
