"""Which values of a deep image are black and white. A deep image has more than 8 bits a sample."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from mbtool.errors import UsageError
from mbtool.images.sizes import reduction_for

WHITES = tuple(2**bits - 1 for bits in (8, 10, 12, 14, 16, 20, 24, 32, 64))
FLOAT_WHITES = (1, 4, 16, 64)
USUAL_NO_DATA = (-9999, -32_767, -32_768, -99_999, -(2**31))
MOST_CLIPPED = 0.01  # of an image's values, such as hot pixels
OVERSHOOT = 0.1  # of the range: noise and resampling take values a little outside it


class ValueRange(NamedTuple):
    black: float
    white: float

    def __str__(self) -> str:
        return f"{self.black:.10g}:{self.white:.10g}"


class DeepImage(NamedTuple):
    values: np.ndarray  # [height, width, channels]
    declared: ValueRange | None = None  # by the file's tags
    alpha: np.ndarray | None = None  # [height, width]
    inverted: bool = False  # the least value is white
    in_memory: bool = False
    missing: float | None = None  # the value that the file's tags give to pixels with no data
    profile: bytes | None = None  # of its colours
    doubt: str | None = None  # what a user should know of such images

    def reduced(self) -> "DeepImage":
        """Shrink a very large image by skipping pixels: averaging would blend in no-data values."""
        step = reduction_for(*self.values.shape[:2])
        alpha = None if self.alpha is None else self.alpha[::step, ::step]
        return self._replace(values=self.values[::step, ::step], alpha=alpha)

    def cropped(self, left: int, top: int, right: int, bottom: int) -> "DeepImage":
        alpha = None if self.alpha is None else self.alpha[top:bottom, left:right]
        return self._replace(values=self.values[top:bottom, left:right], alpha=alpha)

    @property
    def has_data(self) -> np.ndarray:
        """A mask of the values that are data. It also finds common undeclared no-data values."""
        values = self.values
        mask = np.abs(values) < 1e30 if values.dtype.kind == "f" else np.ones(values.shape, bool)
        if self.missing is not None:
            with np.errstate(over="ignore"):
                mask &= values != self.missing
        least = values.min(initial=0, where=mask)
        if (
            least in USUAL_NO_DATA
            and values.min(initial=0, where=mask & (values > least)) > least / 2
        ):
            mask &= values != least
        return mask

    @property
    def extremes(self) -> tuple[float, float]:
        if not (data := self.values[self.has_data]).size:
            raise ValueError("none of its values is a number")
        return float(data.min()), float(data.max())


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
    doubts: dict[str, str] = field(default_factory=dict)  # and the first image of each
    # Once settled, no image gets a range of its own, in which a dark one would look bright.
    is_settled: bool = False

    def include(self, image: DeepImage) -> None:
        if not image.declared and image.values.dtype != np.uint8:
            self.shared[image.values.dtype.name] = self._extremes_with(image)

    def to_bytes(self, image: DeepImage, name: str) -> np.ndarray:
        """[height, width, 1 or 3]. Further channels are dealt to the three, so that each counts."""
        if image.doubt:
            self.doubts.setdefault(image.doubt, name)
        if image.values.dtype == np.uint8:
            black, white = image.declared or ValueRange(0, 255)
        else:
            black, white = self.given or image.declared or self._guess(image, name)
        fractions = np.where(image.has_data, image.values - np.float64(black), 0) / (white - black)
        fractions = fractions.clip(0, 1)
        if fractions.shape[-1] not in (1, 3):
            dealt = (fractions[..., first::3] for first in range(3))
            fractions = np.stack([x.sum(axis=-1) / max(x.shape[-1], 1) for x in dealt], axis=-1)
        return np.rint(255 * (1 - fractions if image.inverted else fractions)).astype(np.uint8)

    def warnings(self) -> list[str]:
        unlike = " Their brightness cannot be compared with the others'."
        return [
            f"Images such as {name} do not say which values are black and white, and are read as "
            f"{each}.{unlike if place else ''} To choose, give --value-range."
            for place, (each, name) in enumerate(self.guessed.items())
        ] + [f"Images such as {name} {doubt}." for doubt, name in self.doubts.items()]

    def _extremes_with(self, image: DeepImage) -> tuple[float, float]:
        extremes = (*image.extremes, *self.shared.get(image.values.dtype.name, ()))
        return min(extremes), max(extremes)

    def _guess(self, image: DeepImage, name: str) -> ValueRange:
        found = usual_range(*self._extremes_with(image), floats=image.values.dtype.kind == "f")
        expected = [(0, 1), (0, 255)] if image.in_memory else []
        if self.is_settled:
            found = self._settled(image, found)
        if found not in [*expected, (0, 65_535)]:
            self.guessed.setdefault(found, name)
        return found

    def _settled(self, image: DeepImage, own: ValueRange) -> ValueRange:
        """The range that its data type shares, or else an unambiguous one. Otherwise it raises."""
        dtype, values = image.values.dtype, image.values[image.has_data]
        if extremes := self.shared.get(dtype.name):
            shared = usual_range(*extremes, floats=dtype.kind == "f")
            is_outside = (values < shared.black) | (values > shared.white)
            if own == shared or is_outside.mean() <= MOST_CLIPPED:
                return shared
            raise ValueError(f"its values pass the examples' range of {shared}; give --value-range")
        if dtype.kind == "f" and own.black == 0 and own.white <= 1:
            return ValueRange(0, 1)
        is_whole = dtype.kind != "f" and own.white == np.iinfo(dtype).max
        if is_whole or (image.in_memory and own == (0, 255)):
            return own
        raise ValueError(
            "it does not say which values are black and white, and no example is of its depth; "
            "give --value-range, such as 0:4095, or its folder as --unlabelled"
        )
