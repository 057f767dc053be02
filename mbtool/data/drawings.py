"""A user's drawing as white ink on a black square, whatever its paper, pen and margins."""

import numpy as np
from PIL import Image

SMALLEST_INK = 0.55  # of the side: a wider margin is cut
FAINTEST_INK = 24  # of 255: anything fainter is the paper's own grain


def light_on_dark(grey: Image.Image, size: int) -> Image.Image:
    ink = _ink(np.asarray(grey, np.float32))
    square = Image.fromarray(ink).crop(_frame(ink))
    small = np.asarray(square.resize((size, size), Image.Resampling.LANCZOS)).clip(0)
    # Thin strokes fade as they shrink, so their strength is restored afterwards.
    scale = 255 / max(small.max(), 1) * min(ink.max() / FAINTEST_INK, 1)
    return Image.fromarray(np.rint(small * scale).astype(np.uint8))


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
