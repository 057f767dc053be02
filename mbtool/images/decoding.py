"""Decoding images, and converting them to one size and number of channels."""

import io
import math
import warnings
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import pi_heif
from PIL import Image, ImageStat, JpegImagePlugin, UnidentifiedImageError

from mbtool.episode import InputFormat
from mbtool.images.boxes import Box
from mbtool.images.colours import in_srgb
from mbtool.images.deep_images import orientation_of, read_deep, with_channels_apart
from mbtool.images.drawings import light_on_dark
from mbtool.images.reference import AnyImage, ImageRef
from mbtool.images.sizes import MOST_PIXELS, TOO_LARGE, WORKING_SIDE, check_size, reduction_for
from mbtool.images.value_ranges import DeepImage, ValueRanges
from mbtool.io import privacy
from mbtool.io.temporary import as_file
from mbtool.process.threads import SharedSetting

FORMATS = ("JPEG", "PNG", "WebP", "BMP", "TIFF", "GIF", "PPM", "AVIF", "HEIF")
STRIP_ROWS = 128  # of a reduced image, that are made at once
UPRIGHTING = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
JPEG_END = b"\xff\xd9"
# Other data, and each restart marker with more: a decoder that still lacks pixels takes them here.
JPEG_FILLER = b"".join(b"\x5a\xa5" * 64 + bytes([0xFF, 0xD0 + marker]) for marker in range(8))

Sized = tuple[Image.Image, tuple[int, int]]  # a picture, and its size before any reduction

pi_heif.register_heif_opener()
_no_warnings = SharedSetting(lambda: warnings.catch_warnings(action="ignore"))


class UnreadableImage(Exception):
    """An image cannot be read. The message gives the reason."""


class Decoded(NamedTuple):
    pixels: np.ndarray  # [size, size, channels] bytes
    is_deep: bool  # then its pixels depend on the ranges of values, and not on its file alone


class Upright(NamedTuple):
    picture: Image.Image  # which may have been reduced
    is_deep: bool
    size: tuple[int, int]  # of the image or its box, in the file's own pixels


def decoded(image: ImageRef, wanted: InputFormat, ranges: ValueRanges) -> Decoded:
    """A user's image as a run's encoder or network takes it."""
    picture, is_deep, _ = read_upright(image, ranges)
    with _reading():
        if wanted.drawings:
            picture = picture.convert("L")
            picture.thumbnail((WORKING_SIDE, WORKING_SIDE))
            picture = light_on_dark(picture, wanted.size)
        return Decoded(to_pixels(picture, wanted.size, wanted.channels), is_deep)


def read_input(
    image: ImageRef | AnyImage, wanted: InputFormat, ranges: ValueRanges | None = None
) -> np.ndarray:
    return decoded(ImageRef.of(image), wanted, ranges or ValueRanges()).pixels


def upright(image: ImageRef | AnyImage, ranges: ValueRanges | None = None) -> Image.Image:
    """The image as a viewer shows it: turned by its EXIF tag, opaque, and 8-bit grey or RGB."""
    return read_upright(ImageRef.of(image), ranges or ValueRanges())[0]


def read_upright(image: ImageRef, ranges: ValueRanges, in_full: bool = False) -> Upright:
    """`in_full` keeps every pixel of a large image."""
    with _reading(), _source_of(image) as source:
        box = image.box
        if image.file:
            privacy.note(image.file)
        if deep := _as_deep(source):
            samples, orientation = deep
            if box:
                size = samples.values.shape[1], samples.values.shape[0]
                samples = samples.cropped(*box.as_stored(size, orientation))
            size = samples.values.shape[1], samples.values.shape[0]
            picture = _in_bytes(samples if in_full else samples.reduced(), ranges, image.name)
        else:
            if isinstance(source, np.ndarray):
                pixels = source * np.uint8(255) if source.dtype == bool else source
                source = from_pixels(np.atleast_3d(pixels))
            if isinstance(source, Path):
                picture, size = _open(source, box, in_full)
            else:
                source.load()  # which turns a TIFF by itself, and drops its tag
                picture, size = _cropped(source, box, in_full) if box else (source, source.size)
            orientation, profile = orientation_of(picture), picture.info.get("icc_profile")
            picture = in_srgb(picture if in_full else _reduced(picture), profile)
        picture = _opaque(picture)
        if orientation in UPRIGHTING:
            picture = picture.transpose(UPRIGHTING[orientation])
        return Upright(picture, bool(deep), (size[1], size[0]) if orientation > 4 else size)


def survey(images: Iterable[ImageRef], ranges: ValueRanges) -> None:
    """Find the range that the deep ones among these images share."""
    for image in () if ranges.given else images:
        with suppress(UnreadableImage), _reading(), _source_of(image) as source:
            if deep := _as_deep(source):
                ranges.include(deep[0].reduced())


def surveyed_further(images: Iterable[ImageRef], ranges: ValueRanges) -> ValueRanges:
    """The ranges, with one from these images for each data type that has none yet."""
    survey(images, further := ValueRanges(ranges.given))
    return replace(ranges, shared=further.shared | ranges.shared)


def decode(content: bytes) -> Image.Image:
    """Decode an image of a published data set, without turning or converting it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(io.BytesIO(content))
    except Image.DecompressionBombError as error:
        raise ValueError(TOO_LARGE) from error
    check_size(*image.size)
    image.load()
    return image


def to_pixels(image: Image.Image, size: int, channels: int) -> np.ndarray:
    """[size, size, channels] bytes. The mode changes first: resizing 1-bit breaks its strokes."""
    converted = image.convert("L" if channels == 1 else "RGB")
    resized = converted.resize((size, size), Image.Resampling.LANCZOS)
    return np.asarray(resized).reshape(size, size, channels)


def from_pixels(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)


@contextmanager
def _reading() -> Iterator[None]:
    try:
        with _no_warnings.held():
            yield
    except UnidentifiedImageError as error:
        raise UnreadableImage(f"not a {', '.join(FORMATS[:-1])} or HEIC image") from error
    except Image.DecompressionBombError as error:
        raise UnreadableImage(TOO_LARGE) from error
    except Exception as error:  # decoders raise nearly anything, and no file may end a command
        reason = getattr(error, "strerror", None) or str(error).strip() or type(error).__name__
        raise UnreadableImage(reason) from error


def _source_of(image: ImageRef) -> AbstractContextManager[Path | Image.Image | np.ndarray]:
    if isinstance(image.source, bytes):
        return as_file(image.source)
    return nullcontext(Path(image.path) if image.source is None else image.source)


def _as_deep(source: Path | Image.Image | np.ndarray) -> tuple[DeepImage, int] | None:
    if isinstance(source, Path):
        if source.exists() and not source.is_file():  # opening a pipe would wait for ever
            raise ValueError("not a regular file")
        return read_deep(source)
    if isinstance(source, Image.Image):
        if not source.mode.startswith(("I", "F")):
            return None
        return DeepImage(np.asarray(source)[..., None], in_memory=True), orientation_of(source)
    if not isinstance(source, np.ndarray):
        raise ValueError(f"a {type(source).__name__}, and no path, image, array or bytes")
    if source.ndim < 2 or source.shape[2:] not in ((), (1,), (3,), (4,)) or not source.size:
        raise ValueError(f"an array of shape {source.shape}, not height x width (x channels)")
    if source.dtype in (bool, np.uint8):
        return None
    samples = np.atleast_3d(source)
    image = with_channels_apart(samples, min(samples.shape[-1], 3), samples.shape[-1] == 4)
    return image._replace(in_memory=True), 1


def _in_bytes(deep: DeepImage, ranges: ValueRanges, name: str) -> Image.Image:
    image = in_srgb(from_pixels(ranges.to_bytes(deep, name)), deep.profile)
    if deep.alpha is not None:
        image.putalpha(from_pixels(ValueRanges().to_bytes(DeepImage(deep.alpha[..., None]), name)))
    return image


def _open(path: Path, box: Box | None, in_full: bool) -> Sized:
    try:
        with path.open("rb") as file:
            return _loaded(file, box, in_full)
    except OSError as error:
        if "truncated" not in str(error) or not (content := path.read_bytes()).startswith(b"\xff"):
            raise
        # A JPEG lacks only its end marker if what is put before that changes no pixel.
        files = (io.BytesIO(content + each + JPEG_END) for each in (b"", JPEG_FILLER))
        ended, filled = (_loaded(each, box, in_full) for each in files)
        if ended[0].tobytes() != filled[0].tobytes():
            raise
        return ended


def _loaded(file: IO[bytes], box: Box | None, in_full: bool) -> Sized:
    is_jpeg = file.read(3) == b"\xff\xd8\xff"
    file.seek(0)
    # Image.open would refuse a phone's largest pictures by their full size.
    image = JpegImagePlugin.JpegImageFile(file) if is_jpeg else Image.open(file, formats=FORMATS)
    check_size(*image.size, is_jpeg and not in_full)
    if not is_jpeg:
        image.load()  # which turns a TIFF by itself
    if box:
        return _cropped(image, box, in_full)
    size = image.size
    if not in_full:
        image.draft(None, (WORKING_SIDE, WORKING_SIDE))
    check_size(*image.size)
    image.load()
    orientation_of(image)  # some formats read their tags from the file, while it is open
    return image, size


def _cropped(image: Image.Image, box: Box, in_full: bool) -> Sized:
    """Decode the image at the detail that its box needs, and cut that out."""
    edges, (width, height) = box.as_stored(image.size, orientation_of(image)), image.size
    size = edges[2] - edges[0], edges[3] - edges[1]
    if not in_full:
        spare = max(min(size) // WORKING_SIDE, 1 + (width * height > MOST_PIXELS))
        image.draft(None, (width // spare, height // spare))
    left, top, right, bottom = (each * image.width / width for each in edges)
    return image.crop((int(left), int(top), math.ceil(right), math.ceil(bottom))), size


def _reduced(image: Image.Image) -> Image.Image:
    """Shrink a very large image, strip by strip, since a change of mode would copy it whole."""
    if (step := reduction_for(*image.size)) == 1:
        return image
    mode = {"1": "L", "P": "RGB"}.get(image.mode, image.mode)
    mode = "RGBA" if image.has_transparency_data else mode
    reduced = Image.new(mode, (-(-image.width // step), -(-image.height // step)))
    for top in range(0, image.height, step * STRIP_ROWS):
        strip = image.crop((0, top, image.width, min(top + step * STRIP_ROWS, image.height)))
        reduced.paste(strip.convert(mode).reduce(step), (0, top // step))
    return reduced


def _opaque(image: Image.Image) -> Image.Image:
    if not image.has_transparency_data:
        return image.convert("L" if image.mode in ("1", "L") else "RGB")
    image = image.convert("RGBA")
    visible = ImageStat.Stat(image.convert("L"), image.getchannel("A"))
    white_ink = visible.count[0] and visible.mean[0] > 230
    ground = Image.new("RGBA", image.size, "black" if white_ink else "white")
    return Image.alpha_composite(ground, image).convert("RGB")
