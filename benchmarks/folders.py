"""Even, uneven and dull folders of a domain, and the ways in which a user labels them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from domains import Domain, shares_of

from mbtool.inference import Model
from mbtool.inference.drawn import Answered, Drawn, draw
from mbtool.inference.learned import Learned
from mbtool.inference.unlabelled import MOST_STUDIED
from mbtool.uncertainty.decisions import Limits

SPARED = 12  # images of each class that no one labels, so that some are left to measure on
SMALLEST, LARGEST = 400, 1000  # images in a folder that is sampled
ROUND = 12  # suggestions at once, as on the page

Labels = Mapping[int, float | None]  # the labelled rows, each with its weight as evidence


class Folder:
    """A domain of 40 images a class has too few to drop most of them.

    So its images are weighed by their classes' shares, and repeated where a sample is drawn. Only
    the unlabelled images that a classifier learns from are dropped, since copies would mislead it.
    """

    def __init__(self, domain: Domain, kind: str, seed: int) -> None:
        self.domain, self.rng = domain, np.random.default_rng([2, seed])
        self.shares = shares_of(kind, domain.ways, self.rng)
        rows = (np.flatnonzero(domain.labels == c) for c in range(domain.ways))
        self.by_class = [self.rng.permutation(each) for each in rows]

    def examples(self, fewest: int, most: int) -> Labels:
        """Of each class, whatever its share, as in a folder of class folders."""
        shots = self.rng.integers(fewest, most + 1, self.domain.ways)
        rows = (each[SPARED:][:n] for each, n in zip(self.by_class, shots, strict=True))
        return dict.fromkeys(np.concatenate(list(rows)).tolist())

    def suggested(self, count: int) -> Labels:
        labels, domain = {}, self.domain
        while len(labels) < count:
            rows = self.rng.permutation(self.repeated(labels))
            labels |= domain.suggested(rows, domain.support(list(labels), weights=labels), ROUND)
        return labels

    def dropped(self, labels: Labels, most: int = LARGEST) -> np.ndarray:
        """The largest folder of these shares that repeats no image, with one of every class."""
        rest = self._without(labels)
        size = min(most, *(len(x) / share for x, share in zip(rest, self.shares, strict=True)))
        counts = np.maximum(np.round(size * self.shares), 1).astype(int)
        return np.concatenate([each[:n] for each, n in zip(rest, counts, strict=True)])

    def repeated(self, labels: Labels, spared: int = SPARED) -> np.ndarray:
        """A folder to draw from. A class is missing once all but its spared images have labels."""
        size = np.clip(len(self.dropped(labels)), SMALLEST, LARGEST)
        counts, rest = np.round(size * self.shares).astype(int), self._without(labels, spared)
        return np.concatenate(
            [np.resize(x, n * bool(len(x))) for x, n in zip(rest, counts, strict=True)]
        )

    def weighed(self, labels: Labels) -> tuple[np.ndarray, np.ndarray]:
        """Images without a label, and their shares of the folder."""
        rest = [each[: LARGEST // 2] for each in self._without(labels)]
        weights = [
            np.full(len(x), share / len(x)) for x, share in zip(rest, self.shares, strict=True)
        ]
        return np.concatenate(rest), np.concatenate(weights)

    def learned(self, labels: Labels, unlabelled: bool = True) -> Learned | None:
        """None while only one class is known."""
        support = self.domain.support(list(labels), weights=labels)
        if unlabelled:
            rows = self.dropped(labels, MOST_STUDIED)
            support = support.learning_from(self.domain.read[row] for row in rows)
        return Learned(self.domain.model, support) if len(support.classes) > 1 else None

    def _without(self, labels: Labels, start: int = 0) -> list[np.ndarray]:
        return [each[start:][~np.isin(each[start:], list(labels))] for each in self.by_class]


def answered(domain: Domain, learned: Learned, rows: Sequence[int]) -> Answered:
    """An image's path is its place among the rows."""
    probabilities, _, unknown = learned.answer(domain.inputs[rows])
    return Answered([], list(map(str, range(len(rows)))), probabilities, unknown, {}, [])


def checked(
    learned: Learned, answers: Answered, truths: np.ndarray, count: int, seed: int
) -> tuple[Drawn, dict[str, str]]:
    """A sample, and its verdicts."""
    drawn = draw("", learned, answers, Limits(), count, seed)
    return drawn, {path: f"{truths[int(path)]:03d}" for path in drawn.paths}


def vouched_for(learned: Learned, model: Model, drawn: Drawn, verdicts: dict[str, str]) -> Learned:
    """As `check report --save` keeps it."""
    return Learned(model, replace(learned.support, verdicts=drawn.evidence(verdicts)))
