"""Cross-validation of a head that must be adapted anew to leave examples out."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from mbtool.inference.heads.protocol import Answers
from mbtool.uncertainty.folds import deal_into_folds
from mbtool.uncertainty.near_duplicates import Repeats, originals_of
from mbtool.uncertainty.prediction_sets import FEW_SHOTS

MOST_FOLDS, FEWEST_FOLDS = 20, 5
MOST_ROWS = 50_000  # folds times images: a large support set gets fewer folds
THINNINGS, THINNED_SHARE = 12, 0.25
# Variance within classes over that between them. The mean of few images is noisy, and so has
# smaller cosines with its own class: `unknown` makes up for that.
SPREAD = 2.0


class Refitting(ABC):
    """Leaves examples out by refitting. Of near-duplicates, only the original is kept or asked."""

    def __init__(self, features: np.ndarray, labels: np.ndarray, repeats: Repeats) -> None:
        self.labels = labels
        self.originals = originals_of(features.reshape(len(labels), -1), labels, repeats)
        self.distinct = self.originals == np.arange(len(labels))
        self.rounds = int(np.clip(MOST_ROWS // len(labels), FEWEST_FOLDS, MOST_FOLDS))

    @abstractmethod
    def answer_from(self, kept: np.ndarray, asked: np.ndarray) -> Answers:
        """Refit on `kept` and answer for `asked`. Both are masks of the support set."""

    def leave_one_out(self) -> Answers:
        """Leave out one image of each class a round, or several if it has more than `rounds`."""
        count = len(self.labels)
        fold_of = np.full(count, -1)
        fold_of[self.distinct] = deal_into_folds(self.labels[self.distinct], self.rounds, np)
        probabilities = np.zeros((count, self.labels.max() + 1), np.float32)
        unknown = np.full(count, np.nan, np.float32)
        for asked in (fold_of == fold for fold in range(fold_of.max() + 1)):
            probabilities[asked], unknown[asked] = self.answer_from(self.distinct & ~asked, asked)
        return Answers(probabilities, unknown)

    def second_opinion(self, inputs: np.ndarray, guesses: np.ndarray, degree: int = 1) -> None:
        """This head gives no second opinion: leaving each guess out would cost an adaptation."""
        return None

    def thinned(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Large classes take turns at being as small as the small ones."""
        rng, sizes = np.random.RandomState(0), np.bincount(self.labels[self.distinct])
        members = (self.distinct & (self.labels == c) for c in np.flatnonzero(sizes > FEW_SHOTS))
        large = sorted(map(np.flatnonzero, members), key=min)
        small_sizes = np.sort(sizes[sizes <= FEW_SHOTS])
        at_once = max(1, round(THINNED_SHARE * len(large)))
        for turn in range(min(THINNINGS, self.rounds)):
            asked = np.zeros(len(self.labels), bool)
            for place in range(turn * at_once, (turn + 1) * at_once):
                asked[rng.permutation(large[place % len(large)])[rng.choice(small_sizes) :]] = True
            rows = np.flatnonzero(asked)
            probabilities = self.answer_from(self.distinct & ~asked, asked).probabilities
            yield rows, probabilities[np.arange(len(rows)), self.labels[rows]]
