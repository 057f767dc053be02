"""What the verdicts on a sample say of a whole folder, each figure with a 95% interval.

The estimates are prediction-powered (Angelopoulos et al. 2023): what the classifier expects among
the unjudged images, corrected by how far off it was on the judged ones. The intervals rest on the
verdicts alone. They are made of counts such as "the cracks among the images that were answered
good". With equal chances a count's interval is the exact hypergeometric one, which holds for rare
classes where a normal interval does not.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

CONFIDENCE = 0.95
DRAWS = 4000


@dataclass(frozen=True)
class Estimate:
    """A figure and its interval. Both are None if it is undefined, like the error of no answers."""

    estimate: float | None
    interval: tuple[float, float] | None

    def written(self, form: str = "{:.1%}") -> str:
        """Return the figure with its interval in brackets, or a dash if it is undefined."""
        if self.estimate is None or self.interval is None:
            return "-"
        return "{} ({} to {})".format(*map(form.format, (self.estimate, *self.interval)))


class Count(NamedTuple):
    """An unknown number of images, as draws that err on the low side and on the high side."""

    low: np.ndarray
    high: np.ndarray


class Audit:
    def __init__(
        self, probabilities: np.ndarray, chances: np.ndarray, rows: np.ndarray, truths: np.ndarray
    ) -> None:
        """`truths` are the verdicts on `rows`. A class the classifier lacks has probability 0."""
        self.probabilities = probabilities
        self.labels, self.truths = probabilities.argmax(axis=1), np.full(len(chances), -1)
        self.truths[rows] = truths
        self.stands_for = np.maximum(1 / chances - 1, 0)  # unjudged images that each stands for
        self.confusion = self._confusion(np.ones(len(chances), bool))
        self.rng = np.random.default_rng(0)

    def error(self, among: np.ndarray) -> Estimate:
        """The share of wrong answers among the images of a mask."""
        wrong = among.sum() - np.trace(self._confusion(among))
        return _share(wrong, self._count(among, self.truths != self.labels), among.sum())

    def of_class(self, label: int, others: int = 0) -> tuple[Estimate, Estimate, Estimate]:
        """A class's count, recall and precision. The count includes `others`, labelled before."""
        answered, members = self.labels == label, self.truths == label
        found, missed = (self._count(part, members) for part in (answered, ~answered))
        hits, total = self.confusion[label, label], self.confusion[:, label].sum()
        low, high = (others + a + b for a, b in zip(found, missed, strict=True))
        recall = Estimate(None, None)
        if total:
            least = found.low / np.maximum(found.low + missed.high, 1)
            most = 1 - missed.low / np.maximum(found.high + missed.low, 1)
            recall = _within(hits / total, least, most * answered.any())
        count = _within(round(others + total), low, high)
        return count, recall, _share(hits, found, answered.sum())

    def _confusion(self, among: np.ndarray) -> np.ndarray:
        """[answer, truth]: the estimated numbers of images, in a mask."""
        ways = self.probabilities.shape[1]
        confusion = np.zeros((ways, ways))
        for label in np.unique(self.labels[among]):
            part = among & (self.labels == label)
            judged, unjudged = part & (self.truths >= 0), part & (self.truths < 0)
            truths, weights = self.truths[judged], self.stands_for[judged]
            confusion[label] = np.bincount(truths, minlength=ways)
            if unjudged.any():
                bias = np.bincount(truths, weights, ways) - weights @ self.probabilities[judged]
                expected = self.probabilities[unjudged].mean(axis=0)
                shares = np.maximum(expected + bias / (weights.sum() or 1), 0)
                confusion[label] += unjudged.sum() * shares / shares.sum()
        return confusion

    def _count(self, among: np.ndarray, hits: np.ndarray) -> Count:
        """How many images of a mask are hits, which is known only for the judged ones.

        The unjudged are dealt to the judged by a Bayesian bootstrap. One imagined verdict is added,
        a hit for the high side and none for the low, as in Clopper and Pearson's interval.
        """
        judged, unjudged = among & (self.truths >= 0), among & (self.truths < 0)
        weights, is_hit = self.stands_for[judged], hits[judged]
        of_hits, of_others = self._mass(weights[is_hit]), self._mass(weights[~is_hit])
        imagined = self._mass(np.array([self.stands_for[among].max(initial=1e-9)]))
        total = of_hits + of_others + imagined
        shares = (of_hits / total, 1 - of_others / total)
        return Count(*(is_hit.sum() + self.rng.binomial(unjudged.sum(), x) for x in shares))

    def _mass(self, weights: np.ndarray) -> np.ndarray:
        """Draws of the weights' sum, each times an exponential variable, as one gamma variable."""
        if not weights.any():
            return np.zeros(DRAWS)
        scale = weights @ weights / weights.sum()
        return self.rng.gamma(weights.sum() / scale, scale, DRAWS)


def _share(estimate: float, count: Count, whole: int) -> Estimate:
    if not whole:
        return Estimate(None, None)
    return _within(estimate / whole, count.low / whole, count.high / whole)


def _within(estimate: float, low: np.ndarray, high: np.ndarray) -> Estimate:
    tail = (1 - CONFIDENCE) / 2
    lowest = np.quantile(low, tail, method="lower").item()
    highest = np.quantile(high, 1 - tail, method="higher").item()
    return Estimate(np.clip(estimate, lowest, highest).item(), (lowest, highest))
