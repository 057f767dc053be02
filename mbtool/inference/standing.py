"""What is known of a folder at one moment."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mbtool.heuristics.forecast import error_chances
from mbtool.inference.answers import Answers
from mbtool.inference.examples import Examples
from mbtool.inference.pool import Pool
from mbtool.inference.predictor import Predictor
from mbtool.uncertainty.strangers import is_unknown


@dataclass(frozen=True, eq=False)
class Standing:
    """A folder, its labels and the guesses for the rest, from which a `Plan` decides.

    Attributes:
        pool: The folder's readable images.
        examples: Every label, of these images and of others.
        guess: It returns a predictor of those examples with its answers for the pool, or None if
            there is none yet. It is called only if it is needed, since a check seldom needs it.
        skipped: The contents of the images that the user will not judge.
        rows: Those of the pool that are the folder, if it holds other images too.

    Examples:
        >>> len(load("builtin:characters").start("new_images/", "labels.csv").standing.open_rows)
        6
    """

    pool: Pool
    examples: Examples
    guess: Callable[[], tuple[Predictor, Answers] | None]
    skipped: Collection[str] = ()
    rows: Sequence[int] | None = None

    @cached_property
    def labels(self) -> dict[str, str]:
        """The user's labels by content, with "" for none of the classes."""
        examples = self.examples
        rows = (
            x for x in (*examples.outsiders, *examples.taught) if not examples.labels[x].is_guess
        )
        return {examples.pool.contents[row]: examples.labels[row].name for row in rows}

    @cached_property
    def open_rows(self) -> np.ndarray:
        """The rows that have no label and were not skipped, in the order of their contents."""
        contents, labels = self.pool.contents, self.labels
        rows = [n for n in self._rows if not (contents[n] in labels or contents[n] in self.skipped)]
        return np.array(sorted(rows, key=contents.__getitem__), int)

    @cached_property
    def judged(self) -> list[str]:
        """The label of each of the folder's images that has one."""
        contents = (self.pool.contents[row] for row in self._rows)
        return [self.labels[each] for each in contents if each in self.labels]

    @cached_property
    def guesses(self) -> tuple[Predictor, Answers] | None:
        return self.guess()

    @cached_property
    def is_stranger(self) -> np.ndarray:
        """[pool]: a mask of the images that are unlike every class, and so are never accepted."""
        assert self.guesses
        predictor, answers = self.guesses
        return np.asarray(is_unknown(answers.unknown, predictor.cutoff))

    def error_chances(self, probabilities: np.ndarray) -> np.ndarray:
        """[images]: the chance that the present predictor errs, where it answers like this."""
        if probabilities.shape[1] == 1:  # a detector has no doubts: use Laplace's rule
            return np.full(len(probabilities), 1 / (len(self.labels) + 2))
        chosen = sum(each.origin == "chosen" for each in self.examples.labels)
        return error_chances(probabilities.max(axis=1), chosen)

    @property
    def _rows(self) -> Sequence[int]:
        return range(len(self.pool)) if self.rows is None else self.rows
