"""What a finished job says of its whole folder."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from mbtool.images.reference import NONE_OF_THESE
from mbtool.inference import notebook
from mbtool.inference.certificate import ClassAudit
from mbtool.inference.goal import Goal
from mbtool.inference.standing import Standing
from mbtool.inference.trial import Trial
from mbtool.uncertainty.audit import Estimate
from mbtool.uncertainty.error_bound import RISK


@dataclass(frozen=True)
class JobReport:
    """The counts and errors of a whole folder, your own labels included. `Job.report` gives it.

    Each figure has an `estimate` and an `interval`. The intervals hold all at once, wherever the
    errors lie, so they are wide.

    Attributes:
        images: How many images have a class. Those that you skipped are left out.
        judged: How many of them you labelled.
        accepted: How many are mbtool's own answers.
        confidence: The share of jobs in which the limits and all the intervals hold, 0.9.
        max_error: The share of the accepted answers that may be wrong.
        max_miss: The limit on misses that was kept, or None.
        accepted_error: The share of the accepted answers that is wrong.
        error: The share of all the images that is in a wrong class.
        per_class: Each class's true `count` in the folder, its `recall` and its `precision`.

    Examples:
        >>> job = load("builtin:characters").start("new_images/", "labels.csv")
        >>> job.tell({path: path.split("/")[1] for path in job.ask(24)})
        >>> job.report().per_class["hook"].count.estimate
        2
    """

    images: int
    judged: int
    accepted: int
    confidence: float
    max_error: float
    max_miss: float | None
    accepted_error: Estimate
    error: Estimate
    per_class: dict[str, ClassAudit]

    def _repr_html_(self) -> str:
        rows = {name: [*vars(each).values()] for name, each in self.per_class.items()}
        return notebook.of_classes(f"{self.judged:,} labelled, {self.accepted:,} accepted", rows)

    @classmethod
    def of(cls, standing: Standing, goal: Goal, trial: Trial | None) -> "JobReport":
        """`trial` is the check that has passed, unless every image has a label."""
        judged, guessed, most = Counter(standing.judged), Counter[str](), 0
        wrong, missed = dict[str, float](), dict[str, float]()
        if trial:
            guessed, most = Counter(trial.names[trial.is_open]), trial.most_errors_left
            wrong, missed = _expected_errors(trial)
        accepted, sizes, errors = guessed.total(), judged + guessed, sum(wrong.values())

        def audit(name: str) -> ClassAudit:
            called, most_wrong = sizes[name], min(most, guessed[name])
            most_missed = min(most, accepted - guessed[name])
            found = called - wrong.get(name, 0)
            count = found + missed.get(name, 0)
            least_found = called - most_wrong
            return ClassAudit(
                _within(round(count), called - most_wrong, called + most_missed),
                _within(found / count, least_found / max(least_found + most_missed, 1), 1.0),
                _within(found / called, 1 - most_wrong / called, 1.0),
            )

        def share_of(whole: int) -> Estimate:
            return _within(errors / whole, 0.0, most / whole) if whole else Estimate(None, None)

        return cls(
            sizes.total(),
            judged.total(),
            accepted,
            1 - RISK,
            goal.max_error,
            goal.miss_limit(sizes),
            share_of(accepted),
            share_of(sizes.total()),
            {name or NONE_OF_THESE: audit(name) for name in sorted(sizes)},
        )


def _expected_errors(trial: Trial) -> tuple[dict[str, float], dict[str, float]]:
    """By class: the wrong guesses of it, and its images that are guessed as another."""
    chances, names = trial.chances[trial.is_open], trial.names[trial.is_open]
    classes = np.array(trial.classes, object)
    rivals = (trial.guesses.probabilities[trial.is_open] + 1e-12) * (names[:, None] != classes)
    missed = chances @ (rivals / np.maximum(rivals.sum(axis=1, keepdims=True), 1e-30))
    return (
        {name: float(chances[names == name].sum()) for name in classes},
        {name: float(missed[classes == name].sum()) for name in classes},
    )


def _within(estimate: float, low: float, high: float) -> Estimate:
    return Estimate(min(max(estimate, low), high), (low, high))
