"""Parts of images. As text, a part is named like a file: `photo.jpg#box=10,20,110,220`."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from mbtool.errors import MbtoolError

NAMED_PART = re.compile(r"(.+)#box=((?:-?[\d.]+,){3}-?[\d.]+)", re.S)
THOUSANDS_OR_DECIMALS = re.compile(r"[1-9]\d?,\d{3}")
REMEDY = "Give xmin, ymin, xmax and ymax in pixels of the upright image, or leave all four blank."


class Box(NamedTuple):
    """In pixels of the upright image."""

    xmin: float
    ymin: float
    xmax: float
    ymax: float

    def as_stored(self, size: tuple[int, int], orientation: int) -> tuple[int, int, int, int]:
        """The whole pixels that it covers in an image of that size, before EXIF has turned it."""
        is_transposed = orientation > 4
        width, height = size[::-1] if is_transposed else size
        left, top = (max(math.floor(each), 0) for each in self[:2])
        right, bottom = min(math.ceil(self.xmax), width), min(math.ceil(self.ymax), height)
        if left >= right or top >= bottom:
            raise ValueError(f"its box lies outside the image, which is {width} by {height} px")
        if orientation in (2, 3, 6, 7):
            left, right = width - right, width - left
        if orientation in (3, 4, 7, 8):
            top, bottom = height - bottom, height - top
        return (top, left, bottom, right) if is_transposed else (left, top, right, bottom)


def box_cells(box: Box | None) -> list[str]:
    return [f"{each:.3f}".rstrip("0").rstrip(".") for each in box] if box else [""] * 4


def with_box(path: str, box: Box | None) -> str:
    return f"{path}#box={','.join(box_cells(box))}" if box else path


def split_box(name: str) -> tuple[str, Box | None]:
    """The file and the box that a name stands for. A file of that very name comes first."""
    if "#box=" in name and (found := NAMED_PART.fullmatch(name)) and not os.path.lexists(name):
        with suppress(ValueError):
            return found[1], Box(*(_plain(float(each)) for each in found[2].split(",")))
    return name, None


def box_in(row: Mapping[str, str], where: str) -> Box | None:
    """The box in a row of one of mbtool's own tables, which maps headers to cells, or None."""
    by_name = {re.sub(r"[\s_-]", "", name): cell for name, cell in row.items()}
    if not any(cells := [by_name.get(name, "") for name in Box._fields]):
        return None
    return box_of(numbers_in(cells, where), where)


def numbers_in(cells: Sequence[str], where: str) -> list[float]:
    if doubtful := next(filter(THOUSANDS_OR_DECIMALS.fullmatch, cells), None):
        cause = f"{where}: the comma in {doubtful} may mark thousands or decimals."
        raise MbtoolError(cause, "Write the boxes in whole pixels, with no separator.")
    try:
        return [float(each.replace(",", ".")) for each in cells]
    except ValueError:
        shown = ", ".join(each or "(blank)" for each in cells)
        raise MbtoolError(f"{where}: the box {shown} is not four numbers.", REMEDY) from None


def box_of(corners: Sequence[float], where: str) -> Box:
    """From any two opposite corners, since a box may be drawn in any direction."""
    (left, right), (top, bottom) = sorted(corners[::2]), sorted(corners[1::2])
    box, shown = Box(left, top, right, bottom), ", ".join(f"{each:g}" for each in corners)
    if not (math.isfinite(sum(box)) and left < right and top < bottom):
        raise MbtoolError(f"{where}: the box {shown} has no area.", REMEDY)
    if right - left < 1.1 and bottom - top < 1.1 and max(box) < 1.1:
        raise MbtoolError(f"{where}: the box {shown} looks like shares of the image.", REMEDY)
    return Box(*(_plain(round(each, 3)) for each in box))


def _plain(number: float) -> float:
    return int(number) if number.is_integer() else number
