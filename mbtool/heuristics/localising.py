"""From the anomaly scores of an image's patches to the very pixels that are unusual.

A crack or a pit fills little of its patch. So among unusual patches, the pixels that stand out from
their surroundings count most.
"""

from typing import NamedTuple

import numpy as np
import scipy  # which loads its slow submodules only once they are used
from PIL import Image

DETAIL = 14  # pixels for each patch, along either side
SURROUNDINGS = 9  # of every second pixel, along either side
FLOOR = 4  # times the median contrast: so that a smooth stain is still found by its patches
PLAINEST, BOLDEST = 0.7, 1.5  # factors on how far a pixel's score is above the median


class Place(NamedTuple):
    edges: tuple[float, float, float, float]  # as shares of the width and the height
    area: float


class FineMap(NamedTuple):
    """An image's anomaly scores, by pixel."""

    smooth: np.ndarray
    contrast: np.ndarray

    @classmethod
    def of(cls, unusual: np.ndarray, picture: Image.Image) -> "FineMap":
        size = DETAIL * unusual.shape[1], DETAIL * unusual.shape[0]
        smooth = Image.fromarray(unusual.astype(np.float32)).resize(size, Image.Resampling.BICUBIC)
        grey = np.asarray(picture.convert("L").resize(size, Image.Resampling.LANCZOS), np.float32)
        ground = scipy.ndimage.median_filter(grey[::2, ::2], SURROUNDINGS).repeat(2, 0).repeat(2, 1)
        contrast = abs(scipy.ndimage.gaussian_filter(grey, 1) - ground)
        return cls(np.asarray(smooth), contrast + FLOOR * np.median(contrast) + 1e-3)

    @property
    def peak(self) -> tuple[float, float]:
        """The most unusual place, as shares of the width and the height."""
        height, width = self.smooth.shape
        row, column = divmod(int((self._excess**2 * self.contrast).argmax()), width)
        return round((column + 0.5) / width, 4), round((row + 0.5) / height, 4)

    @property
    def sharpened(self) -> np.ndarray:
        """The scores for the eye, with thin lines drawn out of their patches."""
        excess = self._excess
        boldness = np.minimum(self.contrast / self.contrast[excess >= excess.max() / 2].max(), 1)
        return np.asarray(self.smooth + excess * (PLAINEST - 1 + (BOLDEST - PLAINEST) * boldness))

    def places(self, cutoff: float) -> list[Place]:
        """The connected parts that are above the cut-off, the most unusual first. There is one."""
        most = self.smooth.max()
        level = cutoff if most > cutoff else (np.median(self.smooth) + most) / 2
        parts, count = scipy.ndimage.label(self.smooth >= level)
        highest = scipy.ndimage.maximum(self.smooth, parts, np.arange(1, count + 1))
        areas, (height, width) = np.bincount(parts.ravel())[1:] / parts.size, parts.shape
        places = [
            Place((x.start / width, y.start / height, x.stop / width, y.stop / height), float(area))
            for (y, x), area in zip(scipy.ndimage.find_objects(parts), areas, strict=True)
        ]
        first, *others = (places[each] for each in np.argsort(-highest, kind="stable"))
        return [first, *(each for each in others if each.area * parts.size >= DETAIL**2 / 2)]

    @property
    def _excess(self) -> np.ndarray:
        return np.asarray(np.maximum(self.smooth - np.median(self.smooth), 0))
