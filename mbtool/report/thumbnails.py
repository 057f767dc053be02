"""Small pictures of a user's images."""

import base64
import io
from pathlib import Path

from mbtool.images.decoding import UnreadableImage, upright
from mbtool.images.value_ranges import ValueRanges
from mbtool.names import from_text

SIDE = 160  # px


def thumbnail(path: str, ranges: ValueRanges, side: int = SIDE) -> bytes:
    """Return a JPEG, or empty bytes if the file is gone or cannot be read."""
    try:
        image = upright(Path(from_text(path)), ranges, path)
    except UnreadableImage:
        return b""
    image.thumbnail((side, side))
    image.save(content := io.BytesIO(), "JPEG", quality=85)
    return content.getvalue()


def inline_thumbnail(path: str, ranges: ValueRanges) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(thumbnail(path, ranges)).decode()
