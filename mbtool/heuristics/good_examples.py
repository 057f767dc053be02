"""What a few good examples say of ordinary anomaly scores, though some are bad or repeat others."""

import math
from typing import NamedTuple

import numpy as np
import scipy  # which loads its slow submodules only once they are used

from mbtool.heuristics.few_examples import SURELY_UNKNOWN
from mbtool.uncertainty.strangers import conformal_cutoff

TRIMMED = 0.3  # the share of the highest scores that shape no curve, since bad examples are there
PRIOR_SCENES = 10  # what a usual spread weighs
FEWEST_TO_DOUBT = 4  # scenes
SUSPECT_SHARE, MOST_SUSPECTS = 0.29, 6  # of good examples, so that most bad ones are named too
FEWEST_BEYOND = 3  # scores that are expected above a cut-off, before their ranks alone can set it
GROSS = 0.001  # the chance of a score that is then left out, as up to that many are
# Two images show one scene if they are nearer than this share of a typical distance.
TWIN_SHARE, TYPICAL = 0.6, 0.6
LIKE_FRAMES = 0.15  # a typical distance within one burst, or between parts that never vary


class OrdinaryScores(NamedTuple):
    """A normal curve for the scores' log odds, fitted to the lower ones on a probability plot."""

    scores: np.ndarray  # one for each scene, which was left out to get it
    centre: float = math.nan
    spread: float = math.nan
    freedom: int = 0

    @classmethod
    def of(cls, scores: np.ndarray, usual_spread: float | None) -> "OrdinaryScores":
        if (count := len(scores)) < 2:
            return cls(scores)
        kept = max(count - round(TRIMMED * count), min(count, 3))
        odds = scipy.special.logit(np.sort(scores).clip(1e-4, 1 - 1e-4)[:kept].astype(float))
        places = scipy.special.ndtri((np.arange(kept) + 0.625) / (count + 0.25))  # Blom's
        prior = PRIOR_SCENES if usual_spread else 0
        squares = kept * np.polyfit(places, odds, 1)[0] ** 2 + prior * (usual_spread or 0) ** 2
        spread = max(math.sqrt(squares / (kept + prior)), 1e-3)
        return cls(scores, odds.mean() - spread * places.mean(), spread, kept + prior - 1)

    def cutoff(self, false_alarms: float) -> float:
        """The score that about this share of good images exceeds, or 1 if nothing shows that."""
        if (len(self.scores) + 1) * false_alarms < FEWEST_BEYOND:
            return self.on_curve(false_alarms)
        gross = min(
            int(np.sum(self.scores > self.on_curve(GROSS))), FEWEST_BEYOND, len(self.scores) // 10
        )
        return conformal_cutoff(np.sort(self.scores)[: len(self.scores) - gross], false_alarms)

    def on_curve(self, chance: float) -> float:
        if not self.freedom:
            return 1.0
        reach = scipy.special.stdtrit(self.freedom, 1 - chance) * math.sqrt(
            1 + 1 / len(self.scores)
        )
        score = scipy.special.expit(self.centre + reach * self.spread)
        return float(min(score, max(SURELY_UNKNOWN, self.scores.max())))

    def suspects(self) -> np.ndarray:
        """The places of the scenes that are worth a second look, the most unusual first."""
        if len(self.scores) < FEWEST_TO_DOUBT:
            return np.zeros(0, int)
        highest = np.argsort(-self.scores, kind="stable")[:MOST_SUSPECTS]
        return highest[self.scores[highest] > self.on_curve(SUSPECT_SHARE)]


def typical_distance(apart: np.ndarray) -> float:
    """Among pairs of examples. Neither two bursts nor a few bad examples decide it."""
    return float(np.quantile(apart, TYPICAL)) if len(apart) else 0.0


def scenes_of(is_twin: np.ndarray) -> np.ndarray:
    """For each image, the first of its scene. Chains of twins do not count, or all might be one."""
    scenes, firsts = np.arange(len(is_twin)), list[int]()
    for image, twins in enumerate(is_twin):
        if twins[firsts].any():
            scenes[image] = firsts[twins[firsts].argmax()]
        else:
            firsts.append(image)
    return scenes
