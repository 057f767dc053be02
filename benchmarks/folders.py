"""Even, uneven and dull folders of a domain, and the ways in which a user labels them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from domains import Domain, shares_of

from mbtool.inference import Answers, ImageRef, Predictor, Sample
from mbtool.inference.training_set import MOST_UNLABELLED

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
            labels |= domain.suggested(rows, labels, ROUND)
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

    def fitted(self, labels: Labels, unlabelled: bool = True) -> Predictor | None:
        """None while only one class is known."""
        if len({*self.domain.labels[list(labels)]}) < 2:
            return None
        rows = self.dropped(labels, MOST_UNLABELLED) if unlabelled else ()
        return self.domain.fitted(list(labels), weights=labels, unlabelled=rows)

    def _without(self, labels: Labels, start: int = 0) -> list[np.ndarray]:
        return [each[start:][~np.isin(each[start:], list(labels))] for each in self.by_class]


def answered(domain: Domain, predictor: Predictor, rows: Sequence[int]) -> Answers:
    """An image's path and digest are its place among the rows, so a repeated row counts anew."""
    places = list(map(str, range(len(rows))))
    return replace(
        domain.answers(predictor, rows), images=list(map(ImageRef, places)), contents=places
    )


def checked(
    predictor: Predictor, answers: Answers, truths: np.ndarray, count: int, seed: int
) -> tuple[Sample, dict[str, str]]:
    """A sample, and its verdicts."""
    sample = Sample.draw(predictor, answers, count, seed)
    return sample, {path: f"{truths[int(path)]:03d}" for path in sample.paths}
