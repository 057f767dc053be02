"""What a classifier asks of a run's head."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from mbtool.head.self_training import SecondOpinion
from mbtool.uncertainty.near_duplicates import Repeats


class Known(NamedTuple):
    """A support set as arrays."""

    inputs: np.ndarray
    labels: np.ndarray
    trusted: np.ndarray  # False for a guess, which teaches but is no evidence of how sure to be
    repeats: Repeats = Repeats()


class Answers(NamedTuple):
    probabilities: np.ndarray  # [images, ways], under a uniform prior
    unknown: np.ndarray  # [images]


class Adapted(Protocol):
    """A head that has learned one support set. It never changes, so threads may share it."""

    posterior: dict[str, np.ndarray]  # as the same run's graph would give it, for exports
    originals: np.ndarray  # [support]: the example that stands for each one's near-duplicates

    def answer(self, inputs: np.ndarray) -> Answers: ...

    def leave_one_out(self) -> Answers:
        """Each example's left-out answer. Only originals with a classmate have meaningful rows.

        A class's only example has the `unknown` of a new class's image, or else NaN.
        """

    def thinned(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yields rows of large classes, and each one's true-class probability were it small."""

    def second_opinion(
        self, inputs: np.ndarray, guesses: np.ndarray, degree: int = 1
    ) -> SecondOpinion | None:
        """A second opinion that also learns the guesses other than -1, or None if there is none."""


class Head(Protocol):
    def adapt(self, known: Known) -> Adapted: ...

    def blocks(self, inputs: np.ndarray) -> np.ndarray:
        """[images, blocks, width], with no labels: features that keep their distances."""

    def embed(self, inputs: np.ndarray) -> np.ndarray:
        """[images, width], with no labels: vectors that are near where the images are alike."""
