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
    trusted: np.ndarray  # an example that is not teaches, but is no evidence of how sure to be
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
        """For the support set. Only the rows of originals with a classmate mean anything.

        A class's only example has the `unknown` of a new class's image, or else NaN.
        """

    def thinned(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Rows of large classes, and their own class's probability had that been a small one."""

    def second_opinion(self, inputs: np.ndarray, guesses: np.ndarray) -> SecondOpinion | None:
        """From also learning these images' guesses, where they are not -1. None if it cannot."""


class Head(Protocol):
    def adapt(self, known: Known) -> Adapted: ...

    def embed(self, inputs: np.ndarray) -> np.ndarray:
        """[images, width], with no labels: vectors that are near where the images are alike."""
