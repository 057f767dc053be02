"""Small pictures of a user's images."""

import base64
import io

from PIL import Image

from mbtool.images.decoding import UnreadableImage, upright
from mbtool.images.reference import ImageRef
from mbtool.images.value_ranges import ValueRanges

SIDE = 160  # px


def small_image(image: ImageRef, ranges: ValueRanges, side: int) -> Image.Image | None:
    """The upright image, shrunk to fit, or None if the file is gone or cannot be read."""
    try:
        small = upright(image, ranges)
    except UnreadableImage:
        return None
    small.thumbnail((side, side))
    return small


def thumbnail(image: ImageRef, ranges: ValueRanges, side: int = SIDE) -> bytes:
    """Return a JPEG, or empty bytes if the file is gone or cannot be read."""
    return as_jpeg(small) if (small := small_image(image, ranges, side)) else b""


def inline_thumbnail(name: str, ranges: ValueRanges) -> str:
    return inline(thumbnail(ImageRef.named(name), ranges))


def as_jpeg(image: Image.Image) -> bytes:
    image.save(content := io.BytesIO(), "JPEG", quality=85)
    return content.getvalue()


def inline(jpeg: bytes) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()
