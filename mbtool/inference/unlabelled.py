"""What a classifier learns from a folder's unlabelled images: its classes' shapes and shares."""

import hashlib
import heapq
import os
from collections.abc import Iterable
from types import ModuleType

import numpy as np

from mbtool.episode import Array
from mbtool.head.arrays import softmax
from mbtool.head.self_training import SecondOpinion
from mbtool.inference.cross_validation import CrossValidation
from mbtool.inference.reader import Named
from mbtool.inference.support import Lesson
from mbtool.names import as_text
from mbtool.uncertainty import balancing
from mbtool.uncertainty.balancing import Opinion
from mbtool.uncertainty.strangers import is_strange

MOST_STUDIED, FEWEST_STUDIED = 512, 8  # images of a folder
SUREST_SHARE, MOST_GUESSES = 0.8, 192  # of each class's answers, and of all classes together


def sample_rank(path: str) -> tuple[bytes, str]:
    """A random order of files that needs none to be read, and is the same wherever they move."""
    name = as_text(os.path.basename(path))  # noqa: PTH119 (Path is slow)
    return hashlib.blake2b(name.encode(), digest_size=8).digest(), path


def sample_of(images: Iterable[Named]) -> list[Named]:
    return heapq.nsmallest(MOST_STUDIED, images, key=lambda each: sample_rank(each[0]))


class Study:
    """Two opinions on a folder: the examples' own, and one that also learned the surest guesses."""

    def __init__(self, held_out: CrossValidation, inputs: np.ndarray) -> None:
        self.held_out, labels, judged = held_out, held_out.labels, held_out.judged
        probabilities, unknown = held_out.adapted.answer(inputs)
        self.belongs = ~is_strange(unknown, held_out.strange_above)
        self.guesses = np.full(len(inputs), -1)
        self.guesses[self.belongs] = _surest(probabilities[self.belongs])
        left_out = balancing.logits_of(held_out.probabilities[judged], np)
        self.first = Opinion(balancing.logits_of(probabilities, np), left_out, labels[judged])
        self.opinion = held_out.adapted.second_opinion(inputs, self.guesses)
        self.second, self.scale = self.first, np.float32(1)
        if self.opinion:
            scores = (self.opinion.scores(inputs, np), self.opinion.of_examples)
            of_folder, of_examples = (balancing.centred(each, np) for each in scores)
            # Cosines have no scale of their own, and the first opinion's is calibrated.
            self.scale = np.float32(self.first.of_folder.std() / (of_folder.std() + 1e-9))
            self.second = Opinion(self.scale * of_folder, self.scale * of_examples, labels)

    def clues(self, rows: np.ndarray) -> np.ndarray:
        """The balancing network's clues for a folder of those rows, leaving out strangers."""
        rows, support = rows[self.belongs[rows]], self.held_out.support
        first, second = (x._replace(of_folder=x.of_folder[rows]) for x in (self.first, self.second))
        drawn = np.bincount(support.labels, [each.weight or 0 for each in support.examples])
        return balancing.clues_from(first, second, self.held_out.sizes, drawn)


class Folder:
    """Applies what was learned from a folder's unlabelled images to new answers."""

    def __init__(self, lesson: Lesson, opinion: SecondOpinion | None) -> None:
        self.lesson, self.opinion = lesson, opinion

    def probabilities(self, even: Array, inputs: Array | None, ops: ModuleType) -> Array:
        """Rebalance the head's probabilities. Without `inputs`, they serve as both opinions."""
        first = second = balancing.logits_of(even, ops)
        if self.opinion and inputs is not None:
            second = self.lesson.scale * balancing.centred(self.opinion.scores(inputs, ops), ops)
        return softmax(balancing.blended(first, second, self.lesson.balance), ops)


def folder_of(held_out: CrossValidation, weights: balancing.Weights) -> Folder | None:
    """Learn from the unlabelled images, or return None if too few are like the examples."""
    support = held_out.support
    inputs = np.stack([each.inputs for each in support.unlabelled])
    if lesson := support.lesson:
        return Folder(
            lesson, held_out.adapted.second_opinion(inputs, lesson.guesses, lesson.degree)
        )
    study, ways = Study(held_out, inputs), len(support.classes)
    if study.belongs.sum() < FEWEST_STUDIED:
        return None
    balance = np.tile(balancing.EVEN, (ways, 1))
    if support.choices.prior == "folder":
        clues = study.clues(np.arange(len(inputs)))
        balance = balancing.balance_from(weights, clues, np.ones((ways, 1), np.float32), np)
        picked = sum(each.weight == 0 and not each.is_guess for each in support.examples)
        balance = balancing.allowing_for_picks(balance, held_out.sizes, picked)
    return Folder(Lesson(study.guesses, study.scale, balance), study.opinion)


def _surest(probabilities: np.ndarray) -> np.ndarray:
    """[images]: the answer for the surest of each class, and -1 for the others."""
    labels, guesses = probabilities.argmax(axis=1), np.full(len(probabilities), -1)
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        surest = rows[np.argsort(-probabilities[rows, label], kind="stable")]
        surest = surest[: int(SUREST_SHARE * len(rows))]
        # If there are too many, an even spread keeps the class's shape better than the very surest.
        most = min(len(surest), MOST_GUESSES // probabilities.shape[1])
        guesses[surest[np.linspace(0, len(surest), most, endpoint=False, dtype=int)]] = label
    return guesses
