"""How well confidence matches accuracy (Guo et al. 2017)."""

from dataclasses import dataclass

import numpy as np

# MCE ignores bins with fewer queries, whose accuracy is mostly noise.
FEWEST_FOR_MCE = 30


@dataclass(frozen=True)
class Reliability:
    """Queries in equal-width bins of confidence. An empty bin's means are NaN."""

    counts: np.ndarray  # [bins]
    confidence: np.ndarray
    accuracy: np.ndarray

    @property
    def edges(self) -> np.ndarray:
        return np.linspace(0, 1, len(self.counts) + 1)

    @property
    def well_filled(self) -> np.ndarray:
        return self.counts >= FEWEST_FOR_MCE

    @property
    def gaps(self) -> np.ndarray:
        return np.abs(self.accuracy - self.confidence)

    @property
    def ece(self) -> float:
        """The mean gap, with each bin weighted by its count."""
        return float(np.nansum(self.counts * self.gaps) / self.counts.sum())

    @property
    def mce(self) -> float | None:
        """The largest gap among the well-filled bins, if there is one."""
        return float(self.gaps[self.well_filled].max()) if self.well_filled.any() else None


def resampled_reliability(
    confidence: np.ndarray, correct: np.ndarray, bins: int, times: np.ndarray
) -> list[Reliability]:
    """Bin the queries of each resample. A row of `times` says how often each episode counts."""
    episodes = [reliability(*each, bins) for each in zip(confidence, correct, strict=True)]
    counts = np.array([each.counts for each in episodes])
    means = np.nan_to_num([(each.confidence, each.accuracy) for each in episodes])
    sums = np.tensordot(times, counts[:, None] * means, axes=1)
    return [
        Reliability(count, *(total / np.where(count, count, np.nan)))
        for count, total in zip(times @ counts, sums, strict=True)
    ]


def reliability(confidence: np.ndarray, correct: np.ndarray, bins: int) -> Reliability:
    """Bin the queries by confidence. A bin includes its upper edge, so 1 falls in the last."""
    inner_edges = np.arange(1, bins) / bins
    bin_of = np.searchsorted(inner_edges, confidence.ravel(), side="left")
    counts = np.bincount(bin_of, minlength=bins)

    def mean_per_bin(values: np.ndarray) -> np.ndarray:
        return np.bincount(bin_of, values.ravel(), bins) / np.where(counts, counts, np.nan)

    return Reliability(counts, mean_per_bin(confidence), mean_per_bin(correct))
