"""Decoding images, and converting them to one size and number of channels."""

import io
import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, ImageStat, UnidentifiedImageError

from mbtool.data.drawings import light_on_dark
from mbtool.episode import InputFormat

FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "PPM")
MOST_PIXELS = 150_000_000
WORKING_SIDE = 1024  # larger JPEGs are decoded at a fraction of their size, which is quicker

AnyImage = Path | Image.Image | np.ndarray


class UnreadableImage(Exception):
    """Its text is the reason."""


def read_input(source: AnyImage, wanted: InputFormat) -> np.ndarray:
    """A user's image as [size, size, channels] bytes."""
    image = upright(source)
    if wanted.drawings:
        image = image.convert("L")
        image.thumbnail((WORKING_SIDE, WORKING_SIDE))
        image = light_on_dark(image, wanted.size)
    return to_pixels(image, wanted.size, wanted.channels)


def upright(source: AnyImage) -> Image.Image:
    """As a viewer would show it: turned by its EXIF tag, opaque, and 8-bit grey or RGB."""
    try:
        with warnings.catch_warnings(action="ignore"):
            if isinstance(source, Path):
                return _opaque(_open(source))
            image = _from_array(source) if isinstance(source, np.ndarray) else source
            return _opaque(ImageOps.exif_transpose(image))
    except UnidentifiedImageError as error:
        raise UnreadableImage("not a JPEG, PNG, WebP, BMP, TIFF, GIF or PPM image") from error
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        raise UnreadableImage(getattr(error, "strerror", None) or str(error)) from error


def decode(content: bytes) -> Image.Image:
    """An image of a published data set, as it is."""
    with warnings.catch_warnings(action="ignore"):
        image = _within_limit(Image.open(io.BytesIO(content)))
    image.load()
    return image


def to_pixels(image: Image.Image, size: int, channels: int) -> np.ndarray:
    """[size, size, channels] bytes. The mode changes first: resizing 1-bit breaks its strokes."""
    converted = image.convert("L" if channels == 1 else "RGB")
    resized = converted.resize((size, size), Image.Resampling.LANCZOS)
    return np.asarray(resized).reshape(size, size, channels)


def from_pixels(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)


def _open(path: Path) -> Image.Image:
    if path.exists() and not path.is_file():  # opening a pipe would wait for ever
        raise ValueError("not a regular file")
    with Image.open(path, formats=FORMATS) as image:
        _within_limit(image).draft(None, (WORKING_SIDE, WORKING_SIDE))
        return ImageOps.exif_transpose(image)


def _within_limit(image: Image.Image) -> Image.Image:
    if image.width * image.height > MOST_PIXELS:
        raise ValueError(f"larger than {MOST_PIXELS // 10**6} megapixels")
    return image


def _from_array(array: np.ndarray) -> Image.Image:
    if array.ndim < 2 or array.shape[2:] not in ((), (1,), (3,), (4,)) or not array.size:
        raise ValueError(f"an array of shape {array.shape}, not height x width (x channels)")
    return from_pixels(_to_bytes(np.atleast_3d(array)))


def _to_bytes(values: np.ndarray) -> np.ndarray:
    """Values run up to 1 if they are fractions, and otherwise up to 255 or 65,535."""
    if not np.isfinite(values).all() or values.min() < 0 or values.max() > 65_535:
        raise ValueError("its values do not lie between 0 and 65,535")
    fractions = values.dtype.kind in "fb" and values.max() <= 1
    white = 1 if fractions else 255 if values.max() <= 255 else 65_535
    return np.rint(values * np.float32(255 / white)).astype(np.uint8)


def _opaque(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow would clip these, not scale them
        return Image.fromarray(_to_bytes(np.asarray(image)))
    if not image.has_transparency_data:
        return image.convert("L" if image.mode in ("1", "L") else "RGB")
    image = image.convert("RGBA")
    visible = ImageStat.Stat(image.convert("L"), image.getchannel("A"))
    white_ink = visible.count[0] and visible.mean[0] > 230
    ground = Image.new("RGBA", image.size, "black" if white_ink else "white")
    return Image.alpha_composite(ground, image).convert("RGB")
