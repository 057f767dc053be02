"""What classification and regression predictions have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from mbtool.metrics.intervals import mean_interval

Scores = dict[str, float | None]


@dataclass(frozen=True, kw_only=True)
class Predictions(ABC):
    # These are [episodes], and only a method that estimates a PAC-Bayes bound gives them.
    gibbs_nll: np.ndarray | None = None
    kl: np.ndarray | None = None

    @abstractmethod
    def per_episode(self) -> dict[str, np.ndarray]:
        """Give each episode's value of the scores that are means. 'nll' is always among them."""

    @abstractmethod
    def scores(self, bins: int) -> Scores: ...

    @abstractmethod
    def resampled(self, times: np.ndarray, bins: int) -> dict[str, np.ndarray]:
        """Compute the scores that are not means over episodes, once for each resample.

        `times` is [resamples, episodes], and says how often each episode counts.
        """


def paired_difference(first: Predictions, second: Predictions) -> Scores:
    """Subtract the second's scores from the first's. Both must be of the same episodes."""
    differences: Scores = {}
    for (name, ours), theirs in zip(
        first.per_episode().items(), second.per_episode().values(), strict=True
    ):
        differences[name], differences[f"{name}_ci95"] = mean_interval(ours - theirs)
    return differences
