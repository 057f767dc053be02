"""A table of images for a person to label. Once it is filled in, it serves as a support set."""

from collections.abc import Sequence
from pathlib import Path

from mbtool.images.boxes import Box, box_cells
from mbtool.images.label_table import WEIGHT_COLUMN
from mbtool.images.reference import ImageRef
from mbtool.io.csv_writing import path_cell

HEADER = ["path", "label", WEIGHT_COLUMN]


def rows_to_label(
    images: Sequence[ImageRef], weights: Sequence[float], out: Path | None
) -> list[list[str]]:
    """The header and the rows. There are columns for boxes if any image has one."""
    has_boxes = any(each.box for each in images)
    rows = (
        [path_cell(image.path, out), "", f"{weight:.4g}", *box_cells(image.box) * has_boxes]
        for image, weight in zip(images, weights, strict=True)
    )
    return [[*HEADER, *Box._fields * has_boxes], *rows]
