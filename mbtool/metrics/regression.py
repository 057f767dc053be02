"""Scores of a regressor's predictive distributions over many episodes."""

from dataclasses import dataclass

import numpy as np

from mbtool.metrics.intervals import mean_interval
from mbtool.metrics.predictions import Predictions, Scores

QUANTILES = np.arange(1, 20) / 20


@dataclass(frozen=True)
class ValuePredictions(Predictions):
    """Every field is [episodes, queries]. The predictions include the observation noise."""

    targets: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray
    log_density: np.ndarray  # at the target
    cdf: np.ndarray  # at the target

    @property
    def observed_quantiles(self) -> np.ndarray:
        """The share of the targets at or below each predicted quantile."""
        return np.mean(self.cdf.reshape(-1, 1) <= QUANTILES, axis=0)

    def per_episode(self) -> dict[str, np.ndarray]:
        return {
            "mse": np.mean((self.mean - self.targets) ** 2, axis=1, dtype=np.float64),
            "nll": -self.log_density.mean(axis=1, dtype=np.float64),
        }

    def scores(self, bins: int) -> Scores:
        scores: Scores = {}
        for name, values in self.per_episode().items():
            scores[name], scores[f"{name}_ci95"] = mean_interval(values)
        calibration = _calibration(self.observed_quantiles)
        return scores | {name: float(value) for name, value in calibration.items()}

    def resampled(self, times: np.ndarray, bins: int) -> dict[str, np.ndarray]:
        by_episode = np.mean(self.cdf[..., None] <= QUANTILES, axis=1)
        return _calibration(times @ by_episode / len(by_episode))


def _calibration(observed: np.ndarray) -> dict[str, np.ndarray]:
    return {
        "calibration_error": np.abs(observed - QUANTILES).mean(axis=-1),
        "coverage90": observed[..., -1] - observed[..., 0],
    }
