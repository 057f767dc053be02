"""Other views of a square image, which may or may not be of the same class."""

from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np
from PIL import Image

Symmetry = Literal["mirror", "upside down", "diagonal"]
# Together these make every quarter turn too. Each takes [..., height, width, channels].
SYMMETRIES: dict[Symmetry, Callable[[np.ndarray], np.ndarray]] = {
    "mirror": lambda pixels: pixels[..., ::-1, :],
    "upside down": lambda pixels: pixels[..., ::-1, :, :],
    "diagonal": lambda pixels: pixels.swapaxes(-2, -3),
}
LEAST_KEPT = 0.8  # of each side


def random_view(
    pixels: np.ndarray, symmetries: Sequence[Symmetry], rng: np.random.Generator
) -> np.ndarray:
    for name in symmetries:
        pixels = SYMMETRIES[name](pixels) if rng.random() < 0.5 else pixels
    side = len(pixels)
    size = side * rng.uniform(LEAST_KEPT, 1, 2)
    corner = rng.uniform(0, side - size)
    box = corner[0], corner[1], corner[0] + size[0], corner[1] + size[1]
    return np.asarray(Image.fromarray(pixels).resize((side, side), Image.Resampling.BICUBIC, box))
