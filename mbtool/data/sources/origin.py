"""What the argument of `prepare` or `--ood` refers to."""

from pathlib import Path
from typing import Literal

from mbtool.data.sources import SOURCES
from mbtool.errors import UsageError
from mbtool.images.label_columns import is_label_table
from mbtool.images.label_source import LabelSource
from mbtool.images.unpacking import ARCHIVE_SUFFIXES, is_archive


def origin_of(
    name: str, path_column: str | None = None
) -> Literal["known", "own images", "task table", "TFDS"]:
    """A known name wins over a file of that name, and a file over TensorFlow Datasets."""
    path = Path(name)
    if name in SOURCES:
        return "known"
    if path.exists():
        source = LabelSource(path, path_column)
        holds_images = path.is_dir() or is_archive(path) or is_label_table(source)
        return "own images" if holds_images else "task table"
    if name.lower().endswith(".csv"):
        return "task table"  # its reader will report that the file is missing
    if name.startswith(("/", ".", "~")) or name.endswith(("/", *ARCHIVE_SUFFIXES)):
        raise UsageError(f"{name} does not exist.", "Check the path.")
    return "TFDS"
