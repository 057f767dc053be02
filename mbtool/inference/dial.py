"""Where a detector's cut-off stands, and what that costs. The JSON output has the same keys."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy  # which loads its slow submodules only once they are used

from mbtool.uncertainty.audit import CONFIDENCE, Estimate
from mbtool.uncertainty.source_intervals import share_in_source
from mbtool.uncertainty.strangers import is_unknown

RATES = (0.005, 0.01, 0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5)  # of false alarms
NARROW = 2  # an interval is narrow once it ends within so many times the rate


class Scored(NamedTuple):
    """The anomaly scores of images of one kind, which had no part in those scores."""

    scores: np.ndarray
    weights: np.ndarray

    def share(self, is_hit: np.ndarray) -> Estimate:
        """The next image counts as one more hit, as in conformal prediction, so it is never 0."""
        if not (interval := share_in_source(self.weights, is_hit).interval):
            return Estimate(None, None)
        expected = (self.weights[is_hit].sum() + 1) / (self.weights.sum() + 1)
        return Estimate(float(np.clip(expected, *interval)), interval)


@dataclass(frozen=True)
class Setting:
    """One cut-off. Each share has an `estimate` and a 95% `interval`, or None with no images."""

    aim: float | None  # the share of false alarms that it was set for, or None if for the misses
    cutoff: float
    false_alarms: Estimate  # the share of the good images that is flagged
    misses: Estimate  # the share of the defects that is not

    @classmethod
    def at(cls, aim: float | None, cutoff: float, good: Scored, defects: Scored) -> "Setting":
        false_alarms = good.share(is_unknown(good.scores, cutoff))
        return cls(aim, cutoff, false_alarms, defects.share(~is_unknown(defects.scores, cutoff)))


@dataclass(frozen=True)
class Dial:
    setting: Setting
    good: int  # the scenes or verdicts that the false alarms rest on
    defects: int
    more_good: int  # that would make the interval of the false alarms narrow
    curve: list[Setting]

    @classmethod
    def of(
        cls,
        aim: float | None,
        cutoff: float,
        cutoffs: Iterable[float],
        good: Scored,
        defects: Scored,
    ) -> "Dial":
        """`cutoffs` are those for the `RATES`."""
        setting = Setting.at(aim, cutoff, good, defects)
        curve = [Setting.at(*each, good, defects) for each in zip(RATES, cutoffs, strict=True)]
        needed = _enough_for(aim or setting.false_alarms.estimate or RATES[-1])
        return cls(
            setting, len(good.scores), len(defects.scores), max(needed - len(good.scores), 0), curve
        )


def _enough_for(rate: float) -> int:
    counts = np.unique(np.geomspace(2, 20 / rate, 200).round())
    ends = scipy.special.betaincinv(rate * counts + 1, (1 - rate) * counts, (1 + CONFIDENCE) / 2)
    return int(counts[np.argmax(ends <= NARROW * rate)])
