"""What a support set says of itself, when parts of it are held out and answered from the rest."""

from collections.abc import Callable, Iterator

import numpy as np

from mbtool.data.names import some_of
from mbtool.folds import deal_into_folds
from mbtool.inference.answers import ClassReport, SupportReport
from mbtool.inference.support import Support
from mbtool.metrics.prediction_sets import conformal_threshold, fewest_for_coverage

MOST_FOLDS, FEWEST_FOLDS = 20, 5
MOST_ROWS = 50_000  # folds times images: a large support set gets fewer folds
FEW_SHOTS = 3
THINNINGS, THINNED_SHARE = 12, 0.25
SUSPECT_BELOW, RIVAL_ABOVE = 0.1, 0.7
ENOUGH_IMAGES, ENOUGH_ACCURACY = 3, 0.7

AnswerHeldOut = Callable[
    [np.ndarray], np.ndarray
]  # which are kept, to probabilities for the others


class CrossValidation:
    def __init__(self, support: Support, answer_held_out: AnswerHeldOut) -> None:
        self.support, self.answer_held_out, self.labels = support, answer_held_out, support.labels
        self.sizes = np.bincount(self.labels)
        self.rows = [np.flatnonzero(self.labels == label) for label in range(len(self.sizes))]
        self.rounds = int(np.clip(MOST_ROWS // len(self.labels), FEWEST_FOLDS, MOST_FOLDS))
        self.held_out = self.sizes[self.labels] > 1
        self.probabilities = self._leave_one_out()
        self.of_truth = self.probabilities[np.arange(len(self.labels)), self.labels]

    def thresholds(self, coverage: float) -> np.ndarray:
        """[ways]: the probability from which each class is in a prediction set."""
        ways, is_small = len(self.sizes), self.sizes <= FEW_SHOTS
        of_truth = self.of_truth[self.held_out]
        threshold = small_threshold = conformal_threshold(of_truth, coverage, len(of_truth), ways)
        if is_small.any() and not is_small.all():
            # A small class draws less probability, and has too few images to show how much less.
            rows, thinned = (np.concatenate(part) for part in zip(*self._thinned(), strict=True))
            small_threshold = min(
                threshold, conformal_threshold(thinned, coverage, len(set(rows)), ways)
            )
        return np.where(is_small, small_threshold, threshold).astype(np.float32)

    def report(self, coverage: float) -> SupportReport:
        classes = dict(zip(self.support.classes, map(self._class_report, self.rows), strict=True))
        warnings = [*self.support.warnings, *self._warnings(classes, coverage)]
        return SupportReport(classes, coverage, self.support.skipped, warnings)

    def _leave_one_out(self) -> np.ndarray:
        """One image of each class at a time; several, in a class of more images than rounds."""
        fold_of = deal_into_folds(self.labels, self.rounds, np)
        probabilities = np.zeros((len(self.labels), len(self.sizes)), np.float32)
        for fold in range(fold_of.max() + 1):
            probabilities[fold_of == fold] = self.answer_held_out(fold_of != fold)
        return probabilities

    def _thinned(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Large classes take turns at being as small as the small ones: rows asked, and answers."""
        rng = np.random.RandomState(0)
        large = sorted((rows for rows in self.rows if len(rows) > FEW_SHOTS), key=min)
        small_sizes = np.sort(self.sizes[self.sizes <= FEW_SHOTS])
        at_once = max(1, round(THINNED_SHARE * len(large)))
        for turn in range(min(THINNINGS, self.rounds)):
            kept = np.ones(len(self.labels), bool)
            for place in range(turn * at_once, (turn + 1) * at_once):
                kept[rng.permutation(large[place % len(large)])[rng.choice(small_sizes) :]] = False
            rows = np.flatnonzero(~kept)
            yield rows, self.answer_held_out(kept)[np.arange(len(rows)), self.labels[rows]]

    def _class_report(self, rows: np.ndarray) -> ClassReport:
        if len(rows) == 1:
            return ClassReport(1, loo_accuracy=None, suspect_paths=[], needs_more=True)
        probabilities = self.probabilities[rows]
        accuracy = float(np.mean(probabilities.argmax(axis=1) == self.labels[rows]))
        doubted = (self.of_truth[rows] < SUSPECT_BELOW) & (probabilities.max(axis=1) > RIVAL_ABOVE)
        suspects = sorted(rows[doubted], key=self.of_truth.__getitem__)
        return ClassReport(
            len(rows),
            loo_accuracy=accuracy,
            suspect_paths=[self.support.examples[row].path for row in suspects],
            needs_more=len(rows) < ENOUGH_IMAGES or accuracy < ENOUGH_ACCURACY,
        )

    def _warnings(self, classes: dict[str, ClassReport], coverage: float) -> Iterator[str]:
        if (images := self.held_out.sum()) < (needed := fewest_for_coverage(coverage)):
            yield (
                f"To aim for {100 * coverage:g}% coverage, mbtool needs at least {needed} labelled "
                f"images, and this support set is too small, with {images}. A class with only one "
                "image does not count. The sets are widened, and rest on the model's own "
                "probabilities."
            )
        if suspects := [path for each in classes.values() for path in each.suspect_paths]:
            yield f"These may be mislabelled: {some_of(suspects)}."
        if needy := [name for name, each in classes.items() if each.needs_more]:
            yield f"More images would help these classes: {some_of(needy)}."
