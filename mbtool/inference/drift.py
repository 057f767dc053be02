"""Whether later images are still like the folder that a classifier was checked on."""

import threading
from collections import deque
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mbtool.inference.answers import Answers, Detection, Outcome
from mbtool.uncertainty.strangers import is_unknown
from mbtool.uncertainty.two_samples import Kinds, means_differ, share_rises

if TYPE_CHECKING:
    from mbtool.inference.predictor import Predictor

LOOKS = 48  # numbers for each image
FEWEST_IMAGES, MOST_KEPT, MOST_COMPARED = 50, 1000, 300
ALARMS_FOR_LOOKS, ALARMS_FOR_SHARES = 0.005, 0.035  # shares of the batches from the same source


def looks_of(features: np.ndarray) -> np.ndarray:
    """[images, LOOKS]: a fixed random projection, in which any common change shows."""
    flat = features.reshape(len(features), -1)
    return np.asarray(flat @ _projection(flat.shape[1]))


@cache
def _projection(width: int) -> np.ndarray:
    # RandomState's numbers never change between NumPy's releases, and baselines are stored.
    return (np.random.RandomState(0).normal(size=(width, LOOKS)) / width**0.5).astype(np.float32)


class Baseline(NamedTuple):
    """How a checked folder looked, and how it was answered. It may be empty."""

    looks: np.ndarray = np.zeros((0, LOOKS), np.float32)
    probabilities: np.ndarray = np.zeros((0, 0), np.float32)
    unknown: np.ndarray = np.zeros(0, np.float32)

    @classmethod
    def of(cls, answers: Answers) -> "Baseline":
        rows = np.argsort(answers.contents)[:MOST_KEPT]  # digests are in no order of their own
        return cls(answers.looks[rows], answers.probabilities[rows], answers.unknown[rows])


@dataclass(frozen=True)
class Drift:
    """Whether a batch differs from the checked folder. Get one from `Watch.drift`.

    Attributes:
        found: Whether it does, so that the check no longer applies.
        reasons: What has changed, in words.

    Examples:
        >>> Drift(found=False, reasons=[]).found
        False
    """

    found: bool
    reasons: list[str]


class Watch:
    """Holds answers against the checked folder. Get one from `Classifier.watch`.

    Several threads may use it at once. It changes no answer.

    Examples:
        >>> watch = classifier.watch()
        >>> answers = [watch.see(each) for each in classifier.predict(["new_images/"])]
        >>> watch.drift() is None
        True
    """

    def __init__(self, predictor: "Predictor", recent: int | None = None) -> None:
        certificate, self._cutoff = predictor.certificate, predictor.rule().cutoff
        self._baseline = certificate.baseline if certificate else Baseline()
        self._classes, self._recent = predictor.classes, recent
        self._seen = deque[tuple[str, tuple[np.ndarray, list[float], float]]](maxlen=recent)
        self._lock, self._count, self._rng = threading.Lock(), 0, np.random.default_rng(0)

    @property
    def can_tell(self) -> bool:
        """Whether the classifier was checked, on a folder that is large enough to compare with."""
        return len(self._baseline.unknown) >= FEWEST_IMAGES

    def see(self, answer: Outcome) -> Outcome:
        """Take note of an answer, and return it."""
        if not self.can_tell or answer.looks is None:
            return answer
        probabilities = [1.0] if isinstance(answer, Detection) else [*answer.probabilities.values()]
        seen = answer.content, (answer.looks, probabilities, answer.unknown)
        with self._lock:
            self._count += 1
            if self._recent or self._count <= MOST_KEPT:
                self._seen.append(seen)
            elif (place := self._rng.integers(self._count)) < MOST_KEPT:  # a reservoir sample
                self._seen[place] = seen
        return answer

    def drift(self) -> Drift | None:
        """The verdict on the answers so far, or None without a check or 50 different images."""
        with self._lock:
            distinct = dict(self._seen)
        if len(distinct) < FEWEST_IMAGES:
            return None
        later = Baseline(*map(np.array, zip(*(distinct[x] for x in sorted(distinct)), strict=True)))
        baseline, reasons = self._baseline, []
        if means_differ(baseline.looks, later.looks[:MOST_COMPARED]) <= ALARMS_FOR_LOOKS:
            reasons.append(
                "The images look different from those that were checked, as after a change of "
                "light, focus, camera or subject."
            )
        before, after = map(self._kinds, (baseline, later))
        chance, risen = share_rises(before, after)
        if chance <= ALARMS_FOR_SHARES:
            kinds = [*(f"'{name}'" for name in self._classes), "images unlike the examples"]
            then, now = (np.mean(each.is_answer[:, risen]) for each in (before, after))
            reasons.append(f"There seem to be more {kinds[risen]}: {now:.0%}, against {then:.0%}.")
        return Drift(bool(reasons), reasons)

    def _kinds(self, images: Baseline) -> Kinds:
        """The classes, and then the strangers."""
        _, probabilities, unknown = images
        answers = np.where(is_unknown(unknown, self._cutoff), -1, probabilities.argmax(axis=1))
        scores = np.column_stack([probabilities, unknown]).astype(np.float32)
        return Kinds(scores, np.eye(scores.shape[1], dtype=bool)[answers])
