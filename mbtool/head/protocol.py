"""What a classifier asks of a run's head."""

from types import ModuleType
from typing import NamedTuple, Protocol

import numpy as np

from mbtool.episode import Array
from mbtool.heuristics.near_duplicates import Repeats


class Labelled(NamedTuple):
    """A support set as arrays."""

    features: np.ndarray
    labels: np.ndarray
    trusted: np.ndarray  # False for a guess, which teaches but is no evidence of how sure to be
    repeats: Repeats = Repeats()
    tuned_on: np.ndarray | None = None  # a mask of those that the encoder has learned from

    @property
    def is_evidence(self) -> np.ndarray:
        return self.trusted if self.tuned_on is None else self.trusted & ~self.tuned_on

    def where(self, mask: np.ndarray) -> "Labelled":
        repeats = self.repeats.among(np.flatnonzero(mask))
        tuned_on = None if self.tuned_on is None else self.tuned_on[mask]
        return Labelled(
            self.features[mask], self.labels[mask], self.trusted[mask], repeats, tuned_on
        )


class Scores(NamedTuple):
    probabilities: Array  # [images, ways], under a uniform class prior
    unknown: Array  # [images]: the anomaly score


class FittedHead(Protocol):
    """A head that has learned one support set. It never changes, so threads may share it."""

    originals: np.ndarray  # [support]: the example that stands for each one's near-duplicates

    def answer(self, features: Array, ops: ModuleType = np) -> Scores:
        """`ops` is NumPy, or `keras.ops` within a graph."""

    def leave_one_out(self) -> Scores:
        """Each example's left-out answer. Only originals with a classmate have meaningful rows.

        A class's only example has the `unknown` of a new class's image, or else NaN.
        """


class Head(Protocol):
    def fit(self, support: Labelled) -> FittedHead: ...

    def blocks(self, features: np.ndarray) -> np.ndarray:
        """[images, blocks, width], with no labels: features that keep their distances."""

    def embed(self, features: np.ndarray) -> np.ndarray:
        """[images, width], with no labels: vectors that are near where the images are alike."""
