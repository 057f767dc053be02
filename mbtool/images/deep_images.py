"""Files of more than 8 bits a sample, which Pillow would clip, truncate or refuse."""

import logging
from pathlib import Path

import numpy as np
from PIL import Image

from mbtool.images import tiffs
from mbtool.images.sizes import check_size
from mbtool.images.value_ranges import DeepImage, ValueRange

PNG_MARK, PNG_DEPTH_AT = b"\x89PNG", 24
HEADER_BYTES = 4096

logging.getLogger("imagecodecs").addHandler(logging.NullHandler())  # it passes on libpng's notes


def read_deep(path: Path) -> tuple[DeepImage, int] | None:
    """A deep image's first frame and EXIF orientation, or None if the file is not deep."""
    with path.open("rb") as file:
        header = file.read(HEADER_BYTES)
    if header.startswith(tiffs.MARKS):
        return tiffs.read_tiff(path)
    if header.startswith(PNG_MARK) and header[PNG_DEPTH_AT : PNG_DEPTH_AT + 1] == bytes([16]):
        return _png(path, header)
    if header.startswith((b"P2", b"P5", b"P6", b"Pf")) and (image := _netpbm(path)):
        return image, 1
    return None


def orientation_of(image: Image.Image) -> int:
    """The EXIF orientation, or 1. No other tag is read, since cameras write odd ones."""
    try:
        return int(image.getexif().get(0x0112, 1))
    except Exception:  # broken EXIF raises nearly anything, and the pixels are still sound
        return 1


def with_channels_apart(samples: np.ndarray, colours: int, has_alpha: bool) -> DeepImage:
    return DeepImage(samples[..., :colours], alpha=samples[..., colours] if has_alpha else None)


def _png(path: Path, header: bytes) -> tuple[DeepImage, int]:
    import imagecodecs

    content = path.read_bytes()
    with Image.open(path, formats=["PNG"]) as opened:
        check_size(*opened.size)
        profile = opened.info.get("icc_profile")
        # Pillow would decode the whole file to look for tags after the pixels.
        orientation = orientation_of(opened) if b"eXIf" in content else 1
    samples = np.atleast_3d(imagecodecs.png_decode(content))
    channels = samples.shape[-1]
    image = with_channels_apart(samples, 3 if channels > 2 else 1, has_alpha=channels % 2 == 0)
    _, has_depth, after = header.partition(b"IDAT")[0].partition(b"sBIT")
    if has_depth and 8 <= (bits := after[0]) < 16:
        # The standard wants the significant bits on top. Some cameras leave them at the bottom.
        white = 2**bits - 1 if image.values.max() < 2**bits else 65_535
        image = image._replace(declared=ValueRange(0, white))
    return image._replace(profile=profile), orientation


def _netpbm(path: Path) -> DeepImage | None:
    """Read a deep Netpbm file, or return None if it has only 8 bits.

    Pillow scales values by the header's maximum, so any maximum but 65,535 declares the range.
    """
    with Image.open(path, formats=["PPM"]) as image:
        check_size(*image.size)
        codec, _, offset, arguments = image.tile[0]
        most = arguments[-1] if isinstance(arguments, tuple) and codec != "raw" else 65_535
        if image.mode == "RGB" and codec == "ppm" and most == 65_535:
            values = np.fromfile(path, ">u2", 3 * image.width * image.height, offset=offset)
            return DeepImage(values.reshape(image.height, image.width, 3).astype(np.uint16))
        if image.mode not in ("I", "F"):
            return None
        values = np.atleast_3d(np.asarray(image, np.uint16 if image.mode == "I" else np.float32))
    return DeepImage(values, ValueRange(0, 65_535) if most != 65_535 else None)
