"""The boxes of a table that another tool wrote. One that may be misread is refused."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from PIL import Image

from mbtool.errors import MbtoolError
from mbtool.images.boxes import REMEDY, Box, box_of, numbers_in
from mbtool.images.deep_images import orientation_of
from mbtool.names import some_of

# Each header may begin with "bbox" or "box". Spaces, hyphens, dots and underscores are ignored.
CORNERS = (
    "xmin ymin xmax ymax",
    "x1 y1 x2 y2",
    "x0 y0 x1 y1",
    "left top right bottom",
    "xtl ytl xbr ybr",
)
STARTS = ("x y", "left top", "xmin ymin", "x1 y1")
CENTRES = ("xcenter ycenter", "centerx centery", "xcentre ycentre", "cx cy", "xc yc")
SIZES = ("w h", "width height")
IMAGE_SIZES = ("imagewidth imageheight", "imgwidth imgheight", "width height")
NUMBER, THOUSANDS = (
    re.compile(r"(?<![\w.:/-])-?\d+([.,]\d+)?(?![\w.:/-])"),
    re.compile(r"[1-9]\d?\.\d{3}"),
)
PERCENT = 100

Form = Literal["corners", "corner and size", "centre and size"]
Rows = Sequence[tuple[int, Sequence[str]]]  # each with its number


class BoxColumns(NamedTuple):
    places: Sequence[int]
    form: Form
    is_chosen: bool = False  # by the user, who thereby says that they are in pixels

    @classmethod
    def among(cls, header: Sequence[str], chosen: Sequence[str], table: str) -> "BoxColumns | None":
        names = list(map(_plain, header))
        if chosen and {*map(_plain, chosen)} <= {*names}:
            first, second = (" ".join(_unprefixed(x) for x in y) for y in (chosen[:2], chosen[2:]))
            places = [names.index(_plain(each)) for each in chosen]
            if not re.fullmatch(r"(w|.*width) (h|.*height)", second):
                return cls(places, "corners", is_chosen=True)
            return cls(places, "centre and size" if first in CENTRES else "corner and size", True)
        if chosen and {*map(_plain, chosen)} & {*names}:
            cause = f"{table} has only some of the columns {some_of(list(chosen))}."
            raise MbtoolError(cause, "Give --box-columns four of its headers.")
        known = [cls._at(names, each, "corners") for each in CORNERS]
        known += [cls._at(names, f"{x} {y}", "corner and size") for x in STARTS for y in SIZES]
        known += [cls._at(names, f"{x} {y}", "centre and size") for x in CENTRES for y in SIZES]
        if not (found := next(filter(None, known), None)) and (own := {*names} & {*Box._fields}):
            raise MbtoolError(f"{table} has only {some_of(sorted(own))} of a box.", REMEDY)
        return found

    @classmethod
    def _at(cls, names: list[str], wanted: str, form: Form) -> "BoxColumns | None":
        for prefix in ("bbox", "box", ""):
            if {*(headers := [prefix + each for each in wanted.split()])} <= {*names}:
                return cls([names.index(each) for each in headers], form)
        return None

    def boxes(self, rows: Rows, table: str) -> list[Box | None]:
        cells = [[row[place] for place in self.places] for _, row in rows]
        dotted = [cell for row in cells for cell in row if "." in cell]
        if dotted and all(map(THOUSANDS.fullmatch, dotted)) and not self.is_chosen:
            raise MbtoolError(
                f"{table}: the full stop in {dotted[0]} may mark thousands or decimals.",
                "Write the boxes with no separator. If they are decimals, give --box-columns.",
            )
        wheres = (f"{table}, row {number}" for number, _ in rows)
        return [
            self._box(x, where) if any(x) else None for x, where in zip(cells, wheres, strict=True)
        ]

    def check_scale(
        self,
        header: Sequence[str],
        rows: Rows,
        paths: Sequence[str],
        boxes: Sequence[Box | None],
        table: str,
    ) -> None:
        """Refuse boxes that seem to be in percent, or to be of images of another size."""
        size_of, names = cache(_upright_size), list(map(_plain, header))
        boxed = [(row, x, box) for row, x, box in zip(rows, paths, boxes, strict=True) if box]
        if boxed and max(max(box) for *_, box in boxed) <= PERCENT and not self.is_chosen:
            is_telling = len(boxed) > 2 or any(each % 1 for *_, box in boxed for each in box)
            if is_telling and all(max(size_of(path) or [0]) > 2 * PERCENT for _, path, _ in boxed):
                raise MbtoolError(
                    f"All the boxes of {table} end within {PERCENT} px, as if in percent.",
                    f"{REMEDY} If they are in pixels, give --box-columns.",
                )
        stated = (self._at(names, each, "corners") for each in IMAGE_SIZES)
        if not (
            columns := next((x for x in stated if x and not {*x.places} & {*self.places}), None)
        ):
            return
        for (number, cells), path, box in boxed:
            if all(given := [cells[place] for place in columns.places]) and (real := size_of(path)):
                said = numbers_in(given, where := f"{table}, row {number}")
                fitting = real, (box.xmax - box.xmin, box.ymax - box.ymin)
                if all(abs(said[0] - x) > 1 or abs(said[1] - y) > 1 for x, y in fitting):
                    raise MbtoolError(
                        f"{where} is for an image of {said[0]:g} by {said[1]:g} px, and the "
                        f"upright image is {real[0]} by {real[1]}.",
                        "Draw the boxes on the images as they are now, turned by their EXIF tags.",
                    )

    def _box(self, cells: list[str], where: str) -> Box:
        x, y, across, down = numbers_in(cells, where)
        if self.form == "centre and size":
            x, y = x - across / 2, y - down / 2
        return box_of(
            (x, y, across, down) if self.form == "corners" else (x, y, x + across, y + down), where
        )


def check_no_boxes_missed(
    header: Sequence[str], rows: Rows, paths: Sequence[str], used: Collection[int], table: str
) -> None:
    """Refuse a table whose rows for one image differ in numbers that may be their places in it."""
    by_image, others = defaultdict(list), [n for n in range(len(header)) if n not in used]
    for (_, cells), path in zip(rows, paths, strict=True):
        by_image[path].append(cells)
    for path, own in (each for each in by_image.items() if each[0] and len(each[1]) > 1):
        counts = {
            n: len(NUMBER.findall(own[0][n].replace(", ", " ").replace(",", " "))) for n in others
        }
        if sum(counts.values()) > 1 and any(
            len({x[n] for x in own}) > 1 for n in others if counts[n]
        ):
            raise MbtoolError(
                f"{table} lists {path} in several rows, and has numbers that were not used: "
                f"{some_of([header[n] for n in others if counts[n]])}.",
                "If they are boxes, name them with --box-columns. If not, list each image once.",
            )


def _upright_size(path: str) -> tuple[int, int] | None:
    if not Path(path).is_file():
        return None
    with suppress(Exception), Image.open(path) as image:  # it is skipped later, with its reason
        return (
            (image.height, image.width)
            if orientation_of(image) > 4 and image.format != "TIFF"
            else image.size
        )
    return None


def _plain(name: str) -> str:
    return re.sub(r"[\s_.-]", "", name.lower())


def _unprefixed(name: str) -> str:
    return re.sub("^b?box", "", _plain(name))
