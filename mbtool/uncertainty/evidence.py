"""Answers whose truth is known, from which every bound is drawn."""

from types import ModuleType
from typing import NamedTuple

import numpy as np

from mbtool.episode import Array

# The truth of an image of a class that the classifier lacks. Further such classes count downwards.
NO_CLASS = -1


def confidence_of(probabilities: Array, unknown: Array, ops: ModuleType) -> Array:
    """What ranks the answers. With one class, that is how ordinary each image is."""
    if probabilities.shape[1] > 1:
        return ops.max(probabilities, axis=1)
    return 1 - (unknown.astype(float) if ops is np else unknown)


class Evidence(NamedTuple):
    """Answers with their truths and weights. No image taught the classifier that answered it.

    An image drawn at random has a weight of 1. One that was three times as likely to be drawn as
    the least likely has a weight of a third.
    """

    probabilities: np.ndarray  # [images, ways]
    unknown: np.ndarray  # [images]
    truths: np.ndarray  # [images]
    weights: np.ndarray  # [images]

    @property
    def confidence(self) -> np.ndarray:
        return np.asarray(confidence_of(self.probabilities, self.unknown, np))

    @property
    def is_wrong(self) -> np.ndarray:
        return self.probabilities.argmax(axis=1) != self.truths

    def where(self, mask: np.ndarray) -> "Evidence":
        return Evidence(*(each[mask] for each in self))

    def stratified(self, shares: np.ndarray | None) -> "Evidence":
        """Weighed as a sample of a folder whose classes have these shares, if they are given.

        This is post-stratification (Holt and Smith 1979). The class with the fewest answers for its
        share keeps its weights, and the others count for less.
        """
        if shares is None:
            return self
        stands_for = shares / np.maximum(self.totals(), 1)
        factors = np.where(self.truths >= 0, stands_for[self.truths.clip(0)] / stands_for.max(), 1)
        return self._replace(weights=self.weights * factors)

    def totals(self) -> np.ndarray:
        """[ways]: the weight of each class's images."""
        own = self.where(self.truths >= 0)
        return np.bincount(own.truths, own.weights, self.probabilities.shape[1])
