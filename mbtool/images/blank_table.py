"""A table of images for a person to label. Once it is filled in, it serves as a support set."""

from collections.abc import Sequence
from pathlib import Path

from mbtool.images.boxes import Box, box_cells, split_box
from mbtool.images.label_table import WEIGHT_COLUMN
from mbtool.io.csv_writing import path_cell

HEADER = ["path", "label", WEIGHT_COLUMN]


def rows_to_label(
    names: Sequence[str], weights: Sequence[float], out: Path | None
) -> list[list[str]]:
    """The header and the rows. There are columns for boxes if any image has one."""
    images = [split_box(name) for name in names]
    has_boxes = any(box for _, box in images)
    rows = (
        [path_cell(path, out), "", f"{weight:.4g}", *box_cells(box) * has_boxes]
        for (path, box), weight in zip(images, weights, strict=True)
    )
    return [[*HEADER, *Box._fields * has_boxes], *rows]
