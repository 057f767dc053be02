"""Scores of a classifier's predictions over many episodes."""

from dataclasses import dataclass

import numpy as np

from mbtool.metrics.calibration import Reliability, reliability
from mbtool.metrics.intervals import Interval, mean_interval


@dataclass(frozen=True)
class Predictions:
    log_probabilities: np.ndarray  # [episodes, queries, ways]
    labels: np.ndarray  # [episodes, queries]

    @property
    def correct(self) -> np.ndarray:
        return np.equal(self.log_probabilities.argmax(-1), self.labels)

    @property
    def accuracy_per_episode(self) -> np.ndarray:
        return self.correct.mean(axis=1)

    @property
    def nll_per_episode(self) -> np.ndarray:
        of_truth = np.take_along_axis(self.log_probabilities, self.labels[..., None], axis=-1)
        return -of_truth.mean(axis=(1, 2), dtype=np.float64)

    def reliability(self, bins: int) -> Reliability:
        return reliability(np.exp(self.log_probabilities.max(-1)), self.correct, bins)


def paired_difference(first: Predictions, second: Predictions) -> tuple[Interval, Interval]:
    """Accuracy and NLL of the first minus the second, which met the same episodes."""
    return (
        mean_interval(first.accuracy_per_episode - second.accuracy_per_episode),
        mean_interval(first.nll_per_episode - second.nll_per_episode),
    )
