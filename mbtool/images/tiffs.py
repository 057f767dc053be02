"""TIFF files that Pillow would misread: deep ones, and those with a page or a band a channel."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mbtool.images.sizes import check_size
from mbtool.images.value_ranges import DeepImage, ValueRange

if TYPE_CHECKING:
    import tifffile

MARKS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
ORIENTATION, MOST, SIGNED_LEAST, SIGNED_MOST, NO_DATA = 274, 281, 340, 341, 42113  # tags
BEYOND_PILLOW = (33004, 33005, 34712, 34927, 50001)  # compressions: JPEG 2000 and WebP
MOST_CHANNELS = 256
MORE_PAGES = "have several pages that are not marked as channels, and only the first is read"
NO_ALPHA = "have a further band, such as infrared, and are read by their colours alone"

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # it reports each odd tag


def read_tiff(path: Path) -> tuple[DeepImage, int] | None:
    """A TIFF's image and orientation, or None for one left to Pillow, such as plain 8-bit."""
    import tifffile

    # Given a path, tifffile would resolve it, which fails for a file with no name.
    with path.open("rb") as stream, tifffile.TiffFile(stream) as file:
        page, kinds = file.pages.first, tifffile.PHOTOMETRIC
        is_plain = page.photometric in (kinds.MINISWHITE, kinds.MINISBLACK, kinds.RGB)
        if not is_plain or page.dtype is None or page.dtype == bool:
            return None
        is_rgb, pages = page.photometric == kinds.RGB, _channel_pages(file)
        has_frames = len(pages) == 1 and file.series[0].size > page.size
        is_ordinary = len(pages) == 1 and page.samplesperpixel == (3 if is_rgb else 1)
        is_ordinary &= not (
            page.compression in BEYOND_PILLOW or (file.is_bigtiff and file.byteorder == ">")
        )
        if page.dtype == np.uint8 and is_ordinary and not (has_frames or NO_DATA in page.tags):
            return None
        check_size(page.imagewidth, page.imagelength)
        check_size(len(pages) * page.size // 4, 1)  # with many planes or channels
        # A page's axes are separate samples, depth, rows, columns and interleaved samples.
        planes = [plane for each in pages for plane in each.asarray(squeeze=False)[:, 0]]
        samples = planes[0] if len(planes) == 1 else np.concatenate(planes, axis=-1)
        image = _apart(samples, is_rgb and len(pages) == 1, any(page.extrasamples[:1]))
        tags = {code: np.ravel(tag.value) for code, tag in page.tags.items() if code < 512}
        image = image._replace(
            declared=_range_of(tags, page.bitspersample, samples.dtype),
            inverted=page.photometric == kinds.MINISWHITE,
            missing=_no_data(page),
            profile=page.iccprofile,
            doubt=MORE_PAGES if has_frames else image.doubt,
        )
    return image, int(tags.get(ORIENTATION, [1])[0])


def _channel_pages(file: "tifffile.TiffFile") -> list["tifffile.TiffPage"]:
    """The first frame's channel pages in an ImageJ or OME file, or else just the first page."""
    series, first = file.series[0], file.pages.first
    if "C" not in series.axes or len(series.pages) < 2:
        return [first]
    axis = series.axes.index("C")
    stride = int(np.prod(series.shape[axis + 1 :])) // first.size
    count = min(series.shape[axis], MOST_CHANNELS) if stride else 1
    return [each.aspage() for n in range(count) if (each := series.pages[n * stride])]


def _apart(samples: np.ndarray, is_rgb: bool, has_alpha: bool) -> DeepImage:
    """Split off the alpha band. One that is not mostly all or nothing is data, such as infrared."""
    colours = 3 if is_rgb else 1
    if samples.shape[-1] == colours:
        return DeepImage(samples)
    band = samples[::4, ::4, colours]
    if has_alpha and np.mean((band == band.min()) | (band == band.max())) > 0.5:
        is_opaque_somewhere = band.max() in (1, 255, 65_535) or band.min() == band.max()
        if is_opaque_somewhere:
            return DeepImage(samples[..., :colours], alpha=samples[..., colours])
    return DeepImage(samples[..., :3], doubt=NO_ALPHA) if is_rgb else DeepImage(samples)


def _no_data(page: "tifffile.TiffPage") -> float | None:
    with suppress(KeyError, ValueError):
        return float(str(page.tags[NO_DATA].value).replace(",", "."))
    return None


def _range_of(tags: dict[int, np.ndarray], bits: int, dtype: np.dtype) -> ValueRange | None:
    """The range that the tags declare, or None. The data type's own limits do not count."""
    limit = float((np.finfo if dtype.kind == "f" else np.iinfo)(dtype).max)
    if SIGNED_MOST in tags:
        black, white = (
            float(tags.get(SIGNED_LEAST, np.zeros(1)).min()),
            float(tags[SIGNED_MOST].max()),
        )
        if black < white < limit:
            return ValueRange(black, white)
    if dtype.kind != "u":
        return None
    # MaxSampleValue counts if it names a depth, and not just this image's brightest pixel.
    white = int(tags[MOST].max()) if MOST in tags else 0
    if not (white >= 255 and (white + 1).bit_count() == 1 and white < limit):
        white = 2**bits - 1
    return ValueRange(0, white) if white < limit else None
