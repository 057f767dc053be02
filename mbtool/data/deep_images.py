"""Files of more than 8 bits a sample, which Pillow would clip, truncate or refuse."""

import logging
from pathlib import Path

import numpy as np
from PIL import Image

from mbtool.data.value_ranges import DeepImage, ValueRange

TIFF_MARKS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
PNG_MARK, PNG_DEPTH_AT = b"\x89PNG", 24
HEADER_BYTES = 4096
MOST_PIXELS = 150_000_000
TOO_LARGE = f"larger than {MOST_PIXELS // 10**6} megapixels"

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # it reports each odd tag


def read_deep(path: Path) -> tuple[DeepImage, int] | None:
    """Its first frame and its EXIF orientation, or None if it is no deep image."""
    with path.open("rb") as file:
        header = file.read(HEADER_BYTES)
    if header.startswith(TIFF_MARKS):
        return _tiff(path)
    if header.startswith(PNG_MARK) and header[PNG_DEPTH_AT : PNG_DEPTH_AT + 1] == bytes([16]):
        return _png(path, header)
    if header.startswith((b"P2", b"P5", b"P6", b"Pf")) and (image := _netpbm(path)):
        return image, 1
    return None


def check_size(width: int, height: int) -> None:
    if width * height > MOST_PIXELS:
        raise ValueError(TOO_LARGE)


def orientation_of(image: Image.Image) -> int:
    """No other tag is looked at, since cameras write odd ones."""
    try:
        return int(image.getexif().get(0x0112, 1))
    except Exception:  # broken EXIF raises nearly anything, and the pixels are still sound
        return 1


def with_channels_apart(samples: np.ndarray, colours: int, has_alpha: bool) -> DeepImage:
    return DeepImage(samples[..., :colours], alpha=samples[..., colours] if has_alpha else None)


def _tiff(path: Path) -> tuple[DeepImage, int] | None:
    import tifffile

    with tifffile.TiffFile(path) as file:
        page, kinds = file.pages.first, tifffile.PHOTOMETRIC
        is_plain = page.photometric in (kinds.MINISWHITE, kinds.MINISBLACK, kinds.RGB)
        if not is_plain or page.dtype is None or page.dtype in (bool, np.uint8):
            return None
        check_size(page.imagewidth, page.imagelength)
        check_size(page.size // 4, 1)  # with many planes or channels
        # The axes are separate samples, depth, rows, columns and interleaved samples.
        planes = page.asarray(squeeze=False)[:, 0]
        samples = np.concatenate(list(planes), axis=-1)
        colours = 3 if page.photometric == kinds.RGB else 1
        image = with_channels_apart(samples, colours, has_alpha=any(page.extrasamples[:1]))
        tags = {
            code: np.ravel(tag.value)
            for code in (274, 281, 340, 341)
            if (tag := page.tags.get(code))
        }
        declared = _tiff_range(tags, page.bitspersample, samples.dtype)
        inverted = page.photometric == kinds.MINISWHITE
    return image._replace(declared=declared, inverted=inverted), int(tags.get(274, [1])[0])


def _tiff_range(tags: dict[int, np.ndarray], bits: int, dtype: np.dtype) -> ValueRange | None:
    """Many programs put the type's own limits in these tags, which says nothing."""
    limit = float((np.finfo if dtype.kind == "f" else np.iinfo)(dtype).max)
    if 341 in tags:  # SMinSampleValue and SMaxSampleValue
        black, white = float(tags.get(340, np.zeros(1)).min()), float(tags[341].max())
        if black < white < limit:
            return ValueRange(black, white)
    if dtype.kind != "u":
        return None
    # MaxSampleValue counts if it names a depth, and not just this image's brightest pixel.
    white = int(tags[281].max()) if 281 in tags else 0
    if not (white >= 255 and (white + 1).bit_count() == 1 and white < limit):
        white = 2**bits - 1
    return ValueRange(0, white) if white < limit else None


def _png(path: Path, header: bytes) -> tuple[DeepImage, int]:
    import imagecodecs

    with Image.open(path, formats=["PNG"]) as opened:
        check_size(*opened.size)
        orientation = orientation_of(opened)
    samples = np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))
    channels = samples.shape[-1]
    image = with_channels_apart(samples, 3 if channels > 2 else 1, has_alpha=channels % 2 == 0)
    _, has_depth, after = header.partition(b"IDAT")[0].partition(b"sBIT")
    if has_depth and 8 <= (bits := after[0]) < 16:
        # The standard wants the significant bits on top. Some cameras leave them at the bottom.
        white = 2**bits - 1 if image.values.max() < 2**bits else 65_535
        image = image._replace(declared=ValueRange(0, white))
    return image, orientation


def _netpbm(path: Path) -> DeepImage | None:
    """Pillow scales values by the header's maximum, so only one of 65,535 says nothing."""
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
