"""Small pictures of a user's images."""

import base64
import io
from pathlib import Path

from PIL import Image

from mbtool.images.decoding import UnreadableImage, upright
from mbtool.images.value_ranges import ValueRanges
from mbtool.names import from_text

SIDE = 160  # px


def small_image(path: str, ranges: ValueRanges, side: int) -> Image.Image | None:
    """The upright image, shrunk to fit, or None if the file is gone or cannot be read."""
    try:
        image = upright(Path(from_text(path)), ranges, path)
    except UnreadableImage:
        return None
    image.thumbnail((side, side))
    return image


def thumbnail(path: str, ranges: ValueRanges, side: int = SIDE) -> bytes:
    """Return a JPEG, or empty bytes if the file is gone or cannot be read."""
    return as_jpeg(image) if (image := small_image(path, ranges, side)) else b""


def inline_thumbnail(path: str, ranges: ValueRanges) -> str:
    return inline(thumbnail(path, ranges))


def as_jpeg(image: Image.Image) -> bytes:
    image.save(content := io.BytesIO(), "JPEG", quality=85)
    return content.getvalue()


def inline(jpeg: bytes) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()
