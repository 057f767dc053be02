"""A job's check: guesses that were fixed when it began, and what the labels since then prove.

The proof is about these stored guesses, and not about a classifier. So no new label, restart or
upgrade can end it. An image that is labelled out of turn only leaves fewer guesses to vouch for.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from mbtool.heuristics.forecast import Prospect, corrected, draw_weights
from mbtool.inference.answers import Prediction
from mbtool.inference.goal import Goal
from mbtool.inference.standing import Standing
from mbtool.io.files import read_hdf5_content, write_hdf5
from mbtool.names import as_text
from mbtool.uncertainty.error_bound import RISK
from mbtool.uncertainty.error_count import Steps, most_errors, risk_of_check

REMEDY = "Restore it from a copy, or delete it: the labels are not in it."
TEXTS = ("contents", "classes", "examples", "their_labels")

Step = tuple[int, bool]  # a row of the guesses, and whether it was drawn at random


@dataclass(frozen=True, eq=False)
class Guesses:
    """The answers for the images that had no label when a check began. They never change."""

    number: int  # of the check, from 0
    contents: list[str]
    probabilities: np.ndarray
    in_set: np.ndarray
    unknown: np.ndarray
    chances: np.ndarray  # that each is wrong
    weights: np.ndarray  # by which they are drawn
    classes: list[str]
    examples: list[str]  # the contents of the labelled images, by which a new name is known
    their_labels: list[str]

    @classmethod
    def of(cls, standing: Standing, number: int, goal: Goal) -> "Guesses":
        assert standing.guesses
        predictor, answers = standing.guesses
        rows = standing.open_rows[~standing.is_stranger[standing.open_rows]]
        chances = standing.error_chances(answers.probabilities[rows])
        return cls(
            number,
            [answers.contents[row] for row in rows],
            answers.probabilities[rows],
            answers.in_set[rows],
            answers.unknown[rows],
            chances,
            draw_weights(chances, goal.max_error),
            predictor.classes,
            list(standing.labels),
            list(standing.labels.values()),
        )

    def save(self, path: Path) -> None:
        with write_hdf5(path) as file:
            for name, value in vars(self).items():
                file[name] = np.char.encode(np.array(value, str)) if name in TEXTS else value

    @classmethod
    def load(cls, path: Path) -> "Guesses":
        with read_hdf5_content(path, REMEDY) as stored:
            stored |= {name: [each.decode() for each in stored[name]] for name in TEXTS}
            return cls(**{name: stored[name] for name in cls.__annotations__})


class Trial:
    """Fixed guesses and the steps taken so far, held against the folder as it now stands."""

    def __init__(self, guesses: Guesses, steps: Sequence[Step], standing: Standing) -> None:
        self.guesses, self.standing, self.risk = (
            guesses,
            standing,
            risk_of_check(guesses.number, RISK),
        )
        self.classes = _present_names(guesses, standing)
        self.names = np.array(self.classes, object)[guesses.probabilities.argmax(axis=1)]
        truths = np.array([standing.labels.get(each) for each in guesses.contents], object)
        self.is_judged = np.array([each is not None for each in truths], bool)
        self.is_wrong = self.is_judged & (truths != self.names)

        # Each open image takes a guess for its pixels. Any that is left over must be judged.
        files = defaultdict[str, list[int]](list)
        for row in standing.open_rows.tolist():
            files[standing.pool.contents[row]].append(row)
        self.files = np.array([files[x].pop() if files[x] else -1 for x in guesses.contents], int)
        self.uncovered = [row for rows in files.values() for row in rows]
        self.is_open = self.files >= 0

        taken = {row for row, _ in steps}
        out_of_turn = (x for x in np.flatnonzero(~self.is_open).tolist() if x not in taken)
        self.steps = [*steps, *((row, False) for row in out_of_turn)]
        self._rows = np.array([row for row, _ in self.steps], int)
        self._is_drawn = np.array([is_drawn for _, is_drawn in self.steps], bool)
        self.pending = self._rows[self.is_open[self._rows]]  # asked, and not yet answered
        self.waiting = np.setdiff1d(np.arange(len(self.files)), self._rows)

    @property
    def is_drawing(self) -> bool:
        """Whether any image that awaits its answer was drawn at random."""
        return bool(self._is_drawn[self.is_open[self._rows]].any())

    @cached_property
    def sizes(self) -> Counter[str]:
        """The folder's images by their label, or else by their guess."""
        return Counter([*self.standing.judged, *self.names[self.is_open]])

    @cached_property
    def most_errors_left(self) -> int:
        """The most errors that the open guesses can hold, but for the risk."""
        return int(np.clip(self._most_errors - self.is_wrong.sum(), 0, self.is_open.sum()))

    def has_passed(self, goal: Goal) -> bool:
        return self.most_errors_left <= goal.allowance_for(self.sizes)(int(self.is_open.sum()))

    @cached_property
    def chances(self) -> np.ndarray:
        """[guesses]: the chance that each is wrong, in the light of the random verdicts."""
        rows, first = self._rows[self._is_drawn & self.is_judged[self._rows]], self.guesses.chances
        return corrected(first, self.is_wrong[rows], first[rows])

    def load_on(self, goal: Goal) -> float:
        """The errors that the open guesses are expected to hold, as a share of those allowed."""
        allowed = goal.allowance_for(self.sizes)(int(self.is_open.sum()))
        return float(self.chances[self.is_open].sum() / max(allowed, 1e-9))

    def prospect(self, goal: Goal) -> Prospect:
        """What lies ahead once the pending images are answered."""
        past, is_pending = self._past, self.is_open[self._rows]
        return Prospect(
            self.chances[self.waiting],
            self.guesses.weights[self.waiting],
            self.risk,
            goal.allowance_for(self.sizes),
            past._replace(errors=np.where(is_pending, self.chances[self._rows], past.errors)),
            np.sum(~self.is_judged[self._rows] & ~is_pending),
            self._most_errors,
        )

    def next_steps(self, count: int, is_drawn: bool, seed: int) -> list[Step]:
        """The next images at random by their weights, or else the most doubtful ones."""
        keys = -self.guesses.chances
        if (
            is_drawn
        ):  # exponential clocks forget the past, so the earliest that is left is a new draw
            rng = np.random.default_rng([seed, self.guesses.number])
            keys = rng.exponential(size=len(keys)) / self.guesses.weights
        rows = self.waiting[np.argsort(keys[self.waiting], kind="stable")[:count]]
        return [(row, is_drawn) for row in rows.tolist()]

    def accepted(self) -> Iterator[tuple[int, Prediction]]:
        """The open guesses as accepted answers, each with its row of the pool."""
        guesses, pool = self.guesses, self.standing.pool
        for own in np.flatnonzero(self.is_open).tolist():
            row, by_class = int(self.files[own]), dict.fromkeys(sorted(self.classes), 0.0)
            for name, probability in zip(
                self.classes, guesses.probabilities[own].tolist(), strict=True
            ):
                by_class[name] += probability
            ranked = np.argsort(-guesses.probabilities[own], kind="stable")
            in_set = [self.classes[each] for each in ranked if guesses.in_set[own, each]]
            image, unknown = pool.images[row], float(guesses.unknown[own])
            figures = self.names[own], by_class, list(dict.fromkeys(in_set)), unknown
            yield row, Prediction(as_text(image.path), *figures, "accept", pool.contents[row])

    @cached_property
    def _past(self) -> Steps:
        errors = (self.is_wrong | ~self.is_judged)[self._rows]
        return Steps(self.guesses.weights[self._rows], errors.astype(float), self._is_drawn)

    @cached_property
    def _most_errors(self) -> int:
        return most_errors(len(self.files), self.guesses.weights.sum(), self._past, self.risk)


def _present_names(guesses: Guesses, standing: Standing) -> list[str]:
    """The guesses' classes, each under the name that its examples bear if it has been renamed."""
    present, now = {*standing.examples.classes}, defaultdict[str, Counter[str]](Counter)
    for content, was in zip(guesses.examples, guesses.their_labels, strict=True):
        if name := standing.labels.get(content):
            now[was][name] += 1
    return [
        x if x in present or not now[x] else now[x].most_common(1)[0][0] for x in guesses.classes
    ]
