"""What a head learns from a folder's unlabelled images: the classes' shapes, and a class prior."""

from types import ModuleType
from typing import NamedTuple

import numpy as np

from mbtool.episode import Array
from mbtool.head.arrays import softmax
from mbtool.head.cross_validation import CrossValidation
from mbtool.head.layered import FittedLayers
from mbtool.head.self_training import SecondOpinion
from mbtool.heuristics import balancing
from mbtool.heuristics.balancing import Logits
from mbtool.uncertainty.strangers import is_unknown

FEWEST_IMAGES = 8  # of a folder, that must be like the examples
SUREST_SHARE, MOST_PSEUDO_LABELS = 0.8, 192  # of each class's answers, and of all classes together


class Balance(NamedTuple):
    """All that must be kept to answer as the folder taught."""

    pseudo_labels: np.ndarray  # [unlabelled]: the class that each one was taken for, or -1
    scale: np.float32  # from the second opinion's cosines to logits
    weights: np.ndarray  # [ways, 3]: of the two opinions, and the log of the class prior
    degree: int = 1  # of the kernel that corrects the second opinion


class FolderCorrection(NamedTuple):
    balance: Balance
    opinion: SecondOpinion | None

    @classmethod
    def restored(
        cls, tested: CrossValidation, folder: np.ndarray, balance: Balance
    ) -> "FolderCorrection":
        return cls(balance, _second_opinion(tested, folder, balance.pseudo_labels, balance.degree))

    def probabilities(self, even: Array, features: Array | None, ops: ModuleType) -> Array:
        """Rebalance the head's probabilities. Without `features`, they serve as both opinions."""
        first = second = balancing.logits_of(even, ops)
        if self.opinion and features is not None:
            second = self.balance.scale * balancing.centred(self.opinion.scores(features, ops), ops)
        return softmax(balancing.blended(first, second, self.balance.weights), ops)


class SelfTraining:
    """Two opinions on a folder: the examples' own, and one that also learned pseudo-labels."""

    def __init__(self, tested: CrossValidation, folder: np.ndarray) -> None:
        self.sizes, labels, judged = tested.sizes, tested.labels, tested.judged
        probabilities, unknown = tested.fitted.answer(folder)
        self.belongs = ~is_unknown(unknown, tested.cutoff)
        self.pseudo_labels = np.full(len(folder), -1)
        self.pseudo_labels[self.belongs] = _surest(probabilities[self.belongs])
        left_out = balancing.logits_of(tested.probabilities[judged], np)
        self.first = Logits(balancing.logits_of(probabilities, np), left_out, labels[judged])
        self.opinion = _second_opinion(tested, folder, self.pseudo_labels)
        self.second, self.scale = self.first, np.float32(1)
        if self.opinion:
            scores = (self.opinion.scores(folder, np), self.opinion.of_examples)
            of_folder, of_examples = (balancing.centred(each, np) for each in scores)
            # Cosines have no scale of their own, and the first opinion's is calibrated.
            self.scale = np.float32(self.first.of_folder.std() / (of_folder.std() + 1e-9))
            self.second = Logits(self.scale * of_folder, self.scale * of_examples, labels)

    def clues(self, rows: np.ndarray, drawn: np.ndarray) -> np.ndarray:
        """The balancing network's inputs for a folder of those rows, leaving out strangers.

        `drawn` has the weight of each class's examples that were drawn at random.
        """
        rows = rows[self.belongs[rows]]
        first, second = (x._replace(of_folder=x.of_folder[rows]) for x in (self.first, self.second))
        return balancing.clues_from(first, second, self.sizes, drawn)

    def correction(
        self, network: balancing.Weights | None, drawn: np.ndarray, chosen: int
    ) -> FolderCorrection | None:
        """None if too few images are like the examples. With no network, it infers no class prior.

        `chosen` counts the examples that were picked from the folder for how they look.
        """
        if self.belongs.sum() < FEWEST_IMAGES:
            return None
        weights = np.tile(balancing.EVEN, (len(self.sizes), 1))
        if network:
            clues = self.clues(np.arange(len(self.belongs)), drawn)
            weights = balancing.balance_from(network, clues, np.ones_like(weights[:, :1]), np)
            weights = balancing.allowing_for_picks(weights, self.sizes, chosen)
        return FolderCorrection(Balance(self.pseudo_labels, self.scale, weights), self.opinion)


def _second_opinion(
    tested: CrossValidation, folder: np.ndarray, pseudo_labels: np.ndarray, degree: int = 1
) -> SecondOpinion | None:
    """Only the layered head has one: any other would be fitted anew to leave each image out."""
    if isinstance(tested.fitted, FittedLayers):
        return tested.fitted.second_opinion(folder, pseudo_labels, degree)
    return None


def _surest(probabilities: np.ndarray) -> np.ndarray:
    """[images]: the answer for the surest of each class, and -1 for the others."""
    labels, pseudo_labels = probabilities.argmax(axis=1), np.full(len(probabilities), -1)
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        surest = rows[np.argsort(-probabilities[rows, label], kind="stable")]
        surest = surest[: int(SUREST_SHARE * len(rows))]
        # If there are too many, an even spread keeps the class's shape better than the very surest.
        most = min(len(surest), MOST_PSEUDO_LABELS // probabilities.shape[1])
        pseudo_labels[surest[np.linspace(0, len(surest), most, endpoint=False, dtype=int)]] = label
    return pseudo_labels
