"""A table of images for a person to label. Once it is filled in, it serves as a support set."""

from collections.abc import Sequence
from pathlib import Path

from mbtool.images.boxes import Box, box_cells
from mbtool.images.label_table import WEIGHT_COLUMN
from mbtool.images.reference import ImageRef, columns_among
from mbtool.io.csv_writing import path_cell, text_cell
from mbtool.names import own_name

HEADER = ["path", "label", WEIGHT_COLUMN]


def rows_to_label(
    images: Sequence[ImageRef], weights: Sequence[float], out: Path | None
) -> list[list[str]]:
    """The header and the rows. There are columns for boxes if any image has one."""
    has_boxes = any(each.box for each in images)
    others, own = columns_among(images), [*HEADER, *Box._fields * has_boxes]
    rows = (
        [path_cell(image.path, out), "", f"{weight:.4g}", *box_cells(image.box) * has_boxes]
        + [text_cell(image.columns.get(name, "")) for name in others]
        for image, weight in zip(images, weights, strict=True)
    )
    return [[*own, *(text_cell(own_name(name, own)) for name in others)], *rows]
