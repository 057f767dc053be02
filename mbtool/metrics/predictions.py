"""What classification and regression predictions have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from mbtool.metrics.intervals import mean_interval

Scores = dict[str, float | None]


@dataclass(frozen=True, kw_only=True)
class Predictions(ABC):
    # [episodes], from a method that estimates a PAC-Bayes bound.
    gibbs_nll: np.ndarray | None = None
    kl: np.ndarray | None = None

    @abstractmethod
    def per_episode(self) -> dict[str, np.ndarray]:
        """The scores that are means over episodes; 'nll' is always one."""

    @abstractmethod
    def scores(self, bins: int) -> Scores: ...

    @abstractmethod
    def resampled(self, times: np.ndarray, bins: int) -> dict[str, np.ndarray]:
        """The scores that are no means over episodes, per row of [resamples, episodes] counts."""


def paired_difference(first: Predictions, second: Predictions) -> Scores:
    """The first's scores minus the second's, which met the same episodes."""
    differences: Scores = {}
    for (name, ours), theirs in zip(
        first.per_episode().items(), second.per_episode().values(), strict=True
    ):
        differences[name], differences[f"{name}_ci95"] = mean_interval(ours - theirs)
    return differences
