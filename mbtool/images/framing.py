"""Which parts of a frame are looked at: its tiles, and all but what a mask hides."""

import math
import os
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageFilter

from mbtool.errors import UsageError
from mbtool.images.boxes import Box
from mbtool.images.decoding import UnreadableImage, upright
from mbtool.io.files import digest

SMALLEST_TILE, MOST_TILES = 32, 2000  # px, and for one image
OVERLAP = 0.25  # of a tile, at least
MASK_SIDE, PAINT = 512, 128


@dataclass(frozen=True, eq=False)
class Framing:
    tile: int | None = None  # px
    ignored: np.ndarray | None = None  # a square mask, which is stretched over each image

    @classmethod
    def of(cls, tile: int | None, ignore: str | os.PathLike[str] | None) -> "Framing":
        if tile is not None and tile < SMALLEST_TILE:
            raise UsageError(f"The tiles are {tile} px wide.", f"Give at least {SMALLEST_TILE}.")
        return cls(tile, None if ignore is None else _read_mask(ignore))

    @property
    def identity(self) -> str:
        """Nothing for the whole frame."""
        if self.ignored is None:
            return f"tiles of {self.tile}" if self.tile else ""
        return digest(self.tile, np.packbits(self.ignored).tobytes().hex())

    def hidden(self, size: tuple[int, int]) -> np.ndarray:
        """[height, width]: the mask at that size, a little wider so that nothing bleeds out."""
        if self.ignored is None:
            return np.zeros(size[::-1], bool)
        mask = Image.fromarray(self.ignored.astype(np.float32)).resize(size, Image.Resampling.BOX)
        return np.asarray(mask.filter(ImageFilter.MaxFilter(5))) > 0

    def painted(self, pixels: np.ndarray) -> np.ndarray:
        """[height, width, channels] bytes, with an even grey over what is ignored."""
        if self.ignored is None:
            return pixels
        return np.where(self.hidden(pixels.shape[1::-1])[..., None], np.uint8(PAINT), pixels)

    def tiles(self, width: int, height: int) -> list[Box]:
        """Tiles of one size that cover an image evenly. A small image is its own tile."""
        assert self.tile
        across, down = (_spans(each, self.tile) for each in (width, height))
        if len(across) * len(down) > MOST_TILES:
            raise UnreadableImage(f"it has more than {MOST_TILES:,} tiles of {self.tile} px")
        return [Box(left, top, right, bottom) for top, bottom in down for left, right in across]


def joined(boxes: list[Box], maps: np.ndarray) -> np.ndarray:
    """One map from the tiles' square ones, [tiles, patches]. Where they overlap, the highest."""
    side, first, last = math.isqrt(maps.shape[1]), boxes[0], boxes[-1]
    scale = side / np.array([first.ymax, first.xmax])
    whole = np.zeros(np.rint(scale * (last.ymax, last.xmax)).astype(int), np.float32)
    for box, own in zip(boxes, maps, strict=True):
        corner = np.rint(scale * (box.ymin, box.xmin)).astype(int)
        top, left = np.minimum(corner, np.subtract(whole.shape, side))
        part = whole[top : top + side, left : left + side]
        np.maximum(part, own.reshape(side, side), out=part)
    return whole


def _spans(length: int, tile: int) -> list[tuple[int, int]]:
    tile = min(tile, length)
    count = 1 + math.ceil((length - tile) / (tile * (1 - OVERLAP)))
    return [
        (x, x + tile) for x in np.linspace(0, length - tile, count).round().astype(int).tolist()
    ]


def _read_mask(path: str | os.PathLike[str]) -> np.ndarray:
    remedy = "Give a black picture of the frame, on which what is to be ignored is white."
    try:
        grey = upright(path).convert("L")
    except UnreadableImage as reason:
        raise UsageError(f"The mask {path} cannot be read: {reason}.", remedy) from None
    levels = np.asarray(grey, np.float32) / max(
        np.asarray(grey).max(), 1
    )  # some tools write 0 and 1
    if np.mean((levels > 0.25) & (levels < 0.75)) > 0.1:
        raise UsageError(f"The mask {path} is not black and white.", remedy)
    if (is_white := levels > 0.5).all() or not is_white.any():
        raise UsageError(f"The mask {path} is all of one colour.", remedy)
    shares = Image.fromarray(is_white.astype(np.float32))
    return np.asarray(shares.resize((MASK_SIDE, MASK_SIDE), Image.Resampling.BOX)) > 0
