"""A user's drawing as white ink on a black square, whatever its paper, pen and margins."""

from typing import Literal

import numpy as np
from PIL import Image

from mbtool.images.ruled_borders import ruled_border

SMALLEST_INK = 0.55  # of the side: a wider margin is cut
FAINTEST_INK = 24  # of 255: anything fainter is the paper's own grain
GRAIN_PEAK = 6  # times the grain's upper quartile: faint ink stands out by more
MOST_SPECKS, LARGEST_SPECK = 20, 0.01  # dust: the most specks, and their share of the side

Background = Literal["dark", "light", "mixed"]


def background_of(images: np.ndarray, strict: bool = False) -> Background:
    """Whether the edges of [images, size, size, channels] are nearly all black, or all white.

    A data set is judged as a whole. A single image needs `strict`, or many photographs would pass.
    """
    black, share = (32, 0.9) if strict else (64, 0.75)
    edges = np.concatenate([images[:, [0, -1]].ravel(), images[:, :, [0, -1]].ravel()])
    if np.mean(edges < black) > share:
        return "dark"
    return "light" if np.mean(edges > 191) > share else "mixed"


def light_on_dark(grey: Image.Image, size: int) -> Image.Image:
    """The drawing as white ink on a black square. A blank page becomes wholly black."""
    ink = _ink(_without_border(np.asarray(grey, np.float32)))
    if _is_blank(ink):
        return Image.new("L", (size, size))
    square = Image.fromarray(ink).crop(_frame(ink))
    small = np.asarray(square.resize((size, size), Image.Resampling.LANCZOS)).clip(0)
    # Thin strokes fade as they shrink, so their strength is restored afterwards.
    scale = 255 / max(small.max(), 1) * min(ink.max() / FAINTEST_INK, 1)
    return Image.fromarray(np.rint(small * scale).astype(np.uint8))


def _without_border(pixels: np.ndarray) -> np.ndarray:
    paper = np.median(pixels)  # the edge may be the border itself
    return np.where(ruled_border(np.abs(pixels - paper) > FAINTEST_INK), paper, pixels)


def _is_blank(ink: np.ndarray) -> bool:
    """Whether the page has only grain, shading or dust."""
    from scipy import ndimage

    if ink.max() < 2 * FAINTEST_INK:
        smooth = ndimage.uniform_filter(ink, 3)
        if smooth.max() <= max(FAINTEST_INK / 4, GRAIN_PEAK * np.quantile(smooth, 0.75)):
            return True
    marks = ndimage.find_objects(ndimage.label(ink > ink.max() / 2, np.ones((3, 3)))[0])
    longest = max(span.stop - span.start for mark in marks for span in mark)
    return len(marks) <= MOST_SPECKS and longest <= LARGEST_SPECK * max(ink.shape)


def _ink(pixels: np.ndarray) -> np.ndarray:
    paper = np.median(np.concatenate([pixels[[0, -1]].ravel(), pixels[:, [0, -1]].ravel()]))
    is_light = pixels.max() - paper > paper - pixels.min()
    return np.maximum(pixels - paper if is_light else paper - pixels, 0)


def _frame(ink: np.ndarray) -> tuple[int, int, int, int]:
    """A square around the whole image, or around the ink if that is small."""
    side, centre = max(ink.shape), np.array(ink.shape) / 2
    strokes = np.argwhere(ink > max(ink.max(), FAINTEST_INK) / 2)
    if len(strokes):
        first, last = strokes.min(axis=0), strokes.max(axis=0) + 1
        if (framed := round((last - first).max() / SMALLEST_INK)) < side:
            side, centre = framed, (first + last) / 2
    top, left = np.floor(centre - side / 2).astype(int).tolist()
    return left, top, left + side, top + side
