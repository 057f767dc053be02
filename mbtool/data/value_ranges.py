"""Which values of a deep image are black and white. A deep image has more than 8 bits a sample."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from mbtool.errors import UsageError

WHITES = tuple(2**bits - 1 for bits in (8, 10, 12, 14, 16, 20, 24, 32, 64))
FLOAT_WHITES = (1, 4, 16, 64)
OVERSHOOT = 0.1  # of the range: noise and resampling take values a little outside it


class ValueRange(NamedTuple):
    black: float
    white: float

    def __str__(self) -> str:
        return f"{self.black:.10g}:{self.white:.10g}"


class DeepImage(NamedTuple):
    values: np.ndarray  # [height, width, 1 or 3]
    declared: ValueRange | None = None  # by the file's tags
    alpha: np.ndarray | None = None  # [height, width]
    inverted: bool = False  # the least value is white
    in_memory: bool = False

    @property
    def extremes(self) -> tuple[float, float]:
        finite = self.values[np.isfinite(self.values)]
        if not finite.size:
            raise ValueError("none of its values is a number")
        return float(finite.min()), float(finite.max())


def checked_range(black: float, white: float) -> ValueRange:
    if not (math.isfinite(white - black) and black < white):
        raise UsageError(
            f"The value range {black:g}:{white:g} does not run from black up to white.",
            "Write it like 0:4095.",
        )
    return ValueRange(black, white)


def usual_range(least: float, most: float, floats: bool) -> ValueRange:
    """The narrowest of the usual ranges that holds the values."""
    reach = max(most, -least) / (1 + OVERSHOOT if floats else 1)
    if least < -OVERSHOOT * max(most, 0):
        half = 2.0 ** math.ceil(math.log2(reach))
        return ValueRange(-half, half if floats else max(half - 1, most))
    if floats and 0 < reach < 1 / 64:  # in small units, such as metres
        return ValueRange(0, 4.0 ** math.ceil(math.log(reach, 4)))
    whites = FLOAT_WHITES + WHITES if floats else WHITES
    return ValueRange(0, next((white for white in whites if reach <= white), most))


@dataclass
class ValueRanges:
    """The ranges of a set of images. Those of one data type share one, and so stay comparable."""

    given: ValueRange | None = None
    shared: dict[str, tuple[float, float]] = field(default_factory=dict)  # extremes, by data type
    guessed: dict[ValueRange, str] = field(default_factory=dict)  # the first image read with each

    def include(self, image: DeepImage) -> None:
        if not image.declared:
            self.shared[image.values.dtype.name] = self._extremes_with(image)

    def to_bytes(self, image: DeepImage, name: str) -> np.ndarray:
        black, white = self.given or image.declared or self._guess(image, name)
        fractions = np.nan_to_num((image.values - np.float64(black)) / (white - black)).clip(0, 1)
        return np.rint(255 * (1 - fractions if image.inverted else fractions)).astype(np.uint8)

    def warnings(self) -> list[str]:
        unlike = " Their brightness cannot be compared with the others'."
        return [
            f"Images such as {name} do not say which values are black and white, and are read as "
            f"{each}.{unlike if place else ''} To choose, give --value-range."
            for place, (each, name) in enumerate(self.guessed.items())
        ]

    def _extremes_with(self, image: DeepImage) -> tuple[float, float]:
        extremes = (*image.extremes, *self.shared.get(image.values.dtype.name, ()))
        return min(extremes), max(extremes)

    def _guess(self, image: DeepImage, name: str) -> ValueRange:
        found = usual_range(*self._extremes_with(image), floats=image.values.dtype.kind == "f")
        expected = [(0, 1), (0, 255)] if image.in_memory else []
        if found not in [*expected, (0, 65_535)]:
            self.guessed.setdefault(found, name)
        return found
