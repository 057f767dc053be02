"""Scores of a classifier's predictions over many episodes."""

from dataclasses import dataclass

import numpy as np

from mbtool.metrics.bounds import error_certificate
from mbtool.metrics.calibration import Reliability, reliability, resampled_reliability
from mbtool.metrics.intervals import mean_interval
from mbtool.metrics.predictions import Predictions, Scores


@dataclass(frozen=True)
class ClassPredictions(Predictions):
    log_probabilities: np.ndarray  # [episodes, queries, ways]
    labels: np.ndarray  # [episodes, queries]

    @property
    def correct(self) -> np.ndarray:
        return np.equal(self.log_probabilities.argmax(-1), self.labels)

    @property
    def confidence(self) -> np.ndarray:
        return np.exp(self.log_probabilities.max(-1))

    def per_episode(self) -> dict[str, np.ndarray]:
        of_truth = np.take_along_axis(self.log_probabilities, self.labels[..., None], axis=-1)
        nll = -of_truth.mean(axis=(1, 2), dtype=np.float64)
        return {"accuracy": self.correct.mean(axis=1), "nll": nll}

    def reliability(self, bins: int) -> Reliability:
        return reliability(self.confidence, self.correct, bins)

    def scores(self, bins: int) -> Scores:
        per_episode, binned = self.per_episode(), self.reliability(bins)
        accuracy = mean_interval(per_episode["accuracy"])
        return {
            "accuracy": accuracy.mean,
            "accuracy_ci95": accuracy.ci95,
            "nll": float(per_episode["nll"].mean()),
            "ece": binned.ece,
            "mce": binned.mce,
            "error_bound95": error_certificate(1 - accuracy.mean, len(self.labels)),
        }

    def resampled(self, times: np.ndarray, bins: int) -> dict[str, np.ndarray]:
        binned = resampled_reliability(self.confidence, self.correct, bins, times)
        return {
            "ece": np.array([each.ece for each in binned]),
            "mce": np.array([each.mce for each in binned], float),  # None becomes NaN
        }
