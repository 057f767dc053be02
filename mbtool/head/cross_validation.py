"""What a support set says of itself, when each example is left out and answered from the rest."""

import numpy as np

from mbtool.head.protocol import Head, Labelled
from mbtool.heuristics.few_examples import anomaly_cutoff, set_thresholds
from mbtool.heuristics.label_noise import doubted_rows
from mbtool.uncertainty.strangers import FALSE_ALARMS


class CrossValidation:
    """A fitted head and its leave-one-out results.

    The calibration set is the examples that can be `judged`: near-duplicates count as one image,
    and neither a guess nor a class's only example counts.
    """

    def __init__(self, head: Head, support: Labelled) -> None:
        self.head, self.support, self.fitted = head, support, head.fit(support)
        self.labels = labels = support.labels
        self.distinct = self.fitted.originals == np.arange(len(labels))
        self.sizes = np.bincount(labels[self.distinct])
        self.is_alone = self.distinct & (self.sizes[labels] == 1)
        self.judged = self.distinct & support.is_evidence & ~self.is_alone
        self.probabilities, self.unknown = self.fitted.leave_one_out()
        self.cutoff = self.cutoff_for(FALSE_ALARMS)
        self._suspects: list[int] | None = None

    def cutoff_for(self, false_alarms: float) -> float:
        # A class's only example is a kind of stranger once it is left out, so it may lower the
        # cut-off, but never raise it.
        answered = self.distinct & self.support.is_evidence & ~np.isnan(self.unknown)
        return min(anomaly_cutoff(self.unknown[x], false_alarms) for x in (self.judged, answered))

    def thresholds(self, coverage: float) -> np.ndarray:
        """[ways]: the probability from which each class is in a prediction set."""
        judged = self.judged
        return set_thresholds(self.probabilities[judged], self.labels[judged], self.sizes, coverage)

    def without_their_class(self, rows: np.ndarray) -> np.ndarray:
        """[rows, ways]: these examples' probabilities, had their classes not been known."""
        others = self.fitted.answer(self.support.features[rows]).probabilities + 1e-30
        others[np.arange(len(rows)), self.labels[rows]] = 0
        return np.asarray(others / others.sum(axis=1, keepdims=True))

    def suspects(self) -> list[int]:
        """The rows that may be mislabelled, the most doubtful first, with their near-duplicates."""
        if self._suspects is None:
            originals = self.fitted.originals
            groups = (np.flatnonzero(originals == each) for each in self._doubted_originals())
            self._suspects = [row for rows in groups for row in rows.tolist()]
        return self._suspects

    def _doubted_originals(self) -> np.ndarray:
        """One wrong label hides another, so all are judged again without the first suspects."""
        judged, labels = np.flatnonzero(self.judged), self.labels
        suspects = judged[doubted_rows(self.probabilities[judged], labels[judged])]
        remaining = self.sizes - np.bincount(labels[suspects], minlength=len(self.sizes))
        # Each class keeps two images, so that one can still be left out.
        if not (aside := np.isin(self.fitted.originals, suspects) & (remaining[labels] > 1)).any():
            return suspects
        refitted, probabilities = (
            self.head.fit(self.support.where(~aside)),
            self.probabilities.copy(),
        )
        probabilities[~aside] = refitted.leave_one_out().probabilities[refitted.originals]
        probabilities[aside] = refitted.answer(self.support.features[aside]).probabilities
        return np.asarray(judged[doubted_rows(probabilities[judged], labels[judged])])
