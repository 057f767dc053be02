"""The images that a user's paths, folders, tables and arrays stand for."""

import logging
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from mbtool.errors import MbtoolError
from mbtool.images.folders import file_names_under
from mbtool.images.frames import Frame, images_of, is_frame
from mbtool.images.label_columns import images_in_rows, read_table
from mbtool.images.label_source import as_source
from mbtool.images.reference import AnyImage, ImageRef

TABLE_SUFFIXES = (".csv", ".tsv")

Given = ImageRef | AnyImage | Frame  # a path may be a folder or a table

log = logging.getLogger(__name__)


def images_in(given: Iterable[Given] | Given, prefix: str = "") -> Iterator[ImageRef]:
    """Each image in turn. One in memory is named by its position, after the prefix."""
    for position, each in enumerate(one_or_several(given)):
        if is_frame(each):
            yield from images_of(each)
        elif not isinstance(each, str | os.PathLike):
            yield ImageRef.of(each, f"{prefix}#{position}")
        elif is_table(each):
            yield from _listed_in(each)
        else:
            yield from images_under(each)


def images_under(path: str | os.PathLike[str]) -> Iterator[ImageRef]:
    """The files at or under a path. A table among them is only a stray file."""
    return map(ImageRef.of, file_names_under(path))


def one_or_several(given: Any) -> Iterable[Any]:
    if isinstance(given, np.ndarray) and given.dtype.kind in "biuf":
        is_one = given.ndim < 3 or (given.ndim == 3 and given.shape[2] in (1, 3, 4))
        return [given] if is_one else given
    is_one = isinstance(given, str | bytes | os.PathLike | Image.Image | ImageRef)
    return [given] if is_one or is_frame(given) else given


def is_table(path: str | os.PathLike[str]) -> bool:
    return os.fspath(path).lower().endswith(TABLE_SUFFIXES) and Path(path).is_file()


def _listed_in(table: str | os.PathLike[str]) -> list[ImageRef]:
    try:
        parsed = read_table(source := as_source(table))
    except MbtoolError as error:  # a wildcard may have caught it, so it ends no command
        log.warning("%s", error)
        return [ImageRef(os.fspath(table))]
    return list(filter(None, images_in_rows(source, parsed)[0]))
