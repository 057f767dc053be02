"""Answers whose truth is known, from which every bound is drawn."""

from typing import NamedTuple

import numpy as np

# The truth of an image of a class that the classifier lacks. Further such classes count downwards.
NO_CLASS = -1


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
        return self.probabilities.max(axis=1)

    @property
    def is_wrong(self) -> np.ndarray:
        return self.probabilities.argmax(axis=1) != self.truths

    def where(self, mask: np.ndarray) -> "Evidence":
        return Evidence(*(each[mask] for each in self))
