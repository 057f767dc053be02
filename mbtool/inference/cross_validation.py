"""What a support set says of itself, when parts of it are held out and answered from the rest."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from mbtool.inference.answers import ClassReport, SupportReport
from mbtool.inference.heads.protocol import Adapted
from mbtool.inference.support import Support
from mbtool.names import some_of
from mbtool.uncertainty.evidence import Evidence
from mbtool.uncertainty.prediction_sets import (
    FEW_SHOTS,
    conformal_threshold,
    fewest_for_coverage,
    threshold_by_rivals,
)
from mbtool.uncertainty.strangers import strange_from

OUTNUMBERED = 20  # a class this many times larger than a small one says little about it
LEAST_SOFTENING = 0.4
ENOUGH_IMAGES, ENOUGH_ACCURACY = 3, 0.7
ENOUGH_OF_ONE_CLASS = 10


class CrossValidation:
    """Leave-one-out results. Near-duplicates count as one image, and guesses are not judged."""

    def __init__(self, support: Support, adapted: Adapted) -> None:
        self.support, self.adapted, self.labels = support, adapted, support.labels
        count = len(self.labels)
        self.distinct = adapted.originals == np.arange(count)
        self.sizes = np.bincount(self.labels[self.distinct])
        self.judged = self.distinct & support.trusted & (self.sizes[self.labels] > 1)
        self.probabilities, self.unknown = adapted.leave_one_out()
        if len(self.sizes) == 1:
            self.judged &= ~np.isnan(self.unknown)
        self.of_truth = self.probabilities[np.arange(count), self.labels]

    @cached_property
    def strange_above(self) -> float:
        """The `unknown` above which an image is a stranger.

        A class's only example is itself a kind of stranger when left out, so such examples may
        lower this level but never raise it.
        """
        answered = self.distinct & self.support.trusted & ~np.isnan(self.unknown)
        return min(strange_from(self.unknown[rows]) for rows in (self.judged, answered))

    def evidence(self) -> Evidence:
        """The left-out answers of the examples that may be taken for a random sample.

        An example that was drawn at random, and is its class's only one, stands for the classes
        that have yet to be drawn: without it, its answer would have been wrong.
        """
        examples, probabilities = self.support.examples, self.probabilities.copy()
        # Examples that were chosen for being of the one class are no sample of any folder.
        usual = float(len(self.sizes) > 1)
        weights = np.array([usual if each.weight is None else each.weight for each in examples])
        is_drawn = np.array([bool(each.weight) for each in examples])
        if not usual:
            is_drawn &= self.judged
        if len(alone := np.flatnonzero(is_drawn & self.distinct & (self.sizes[self.labels] == 1))):
            others = self.adapted.answer(self.support.inputs[alone]).probabilities + 1e-30
            others[np.arange(len(alone)), self.labels[alone]] = 0
            probabilities[alone] = others / others.sum(axis=1, keepdims=True)
        counts = (self.judged & (weights > 0)) | (self.distinct & is_drawn)
        return Evidence(probabilities, self.unknown, self.labels, weights).where(counts)

    def thresholds(self, coverage: float) -> np.ndarray:
        """[ways]: the probability from which each class is in a prediction set."""
        ways, is_small = len(self.sizes), self.sizes <= FEW_SHOTS
        if ways == 1:
            return np.zeros(1, np.float32)
        of_truth = self.of_truth[self.judged]
        thresholds = np.full(ways, conformal_threshold(of_truth, coverage, len(of_truth), ways))
        if is_small.all() or not is_small.any():
            return thresholds.astype(np.float32)
        # A small class draws less probability, and has too few images to show how much less.
        if thinnings := list(self.adapted.thinned()):
            rows, thinned = (np.concatenate(part) for part in zip(*thinnings, strict=True))
            rows, thinned = (each[self.support.trusted[rows]] for each in (rows, thinned))
            lower = conformal_threshold(thinned, coverage, len(set(rows)), ways)
            thresholds[is_small] = min(thresholds[0], lower)
        # Measured: a head that is refitted is too sure against one large class, and the head for
        # layers among several.
        is_too_sure = ways == 2 if thinnings else ways > 2
        for label in np.flatnonzero(is_small).tolist():
            if not thinnings or self.sizes.max() > OUTNUMBERED * self.sizes[label]:
                lower = self._by_rivals(label, coverage, soften=is_too_sure)
                thresholds[label] = min(thresholds[label], lower)
        return thresholds.astype(np.float32)

    def report(self, coverage: float, suspects: Sequence[int]) -> SupportReport:
        if len(self.sizes) == 1:
            return self._one_class_report(coverage)
        classes = {x: self._class_report(n, suspects) for n, x in enumerate(self.support.classes)}
        warnings = [*self.support.warnings, *self._warnings(classes, coverage)]
        return SupportReport(classes, coverage, self.support.skipped, warnings)

    def _one_class_report(self, coverage: float) -> SupportReport:
        (name,), warnings = self.support.classes, list(self.support.warnings)
        if needs_more := bool(self.judged.sum() < ENOUGH_OF_ONE_CLASS):
            outcome = "is rough" if self.strange_above < 1 else "cannot be set"
            warnings.append(
                f"With so few examples of the one class '{name}', the cut-off for unknown "
                f"{outcome}. Give at least {ENOUGH_OF_ONE_CLASS} that differ."
            )
        classes = {name: ClassReport(len(self.labels), None, [], needs_more)}
        return SupportReport(classes, coverage, self.support.skipped, warnings)

    def _by_rivals(self, label: int, coverage: float, soften: bool) -> float:
        """A small class's threshold, from the probabilities that other classes' images give it.

        With `soften`, those probabilities are softened, more so for a more outnumbered class.
        """
        rows, others = self.judged & (self.labels != label), np.delete(self.sizes, label)
        power = np.clip((self.sizes[label] / others.mean()) ** 0.25, LEAST_SOFTENING, 1)
        power = power if soften else 1
        given = self.probabilities[rows, label] ** power
        shares = len(others) ** (power - 1) / self.sizes[self.labels[rows]]
        return float(threshold_by_rivals(given, shares, (1 - coverage) / 2) ** (1 / power))

    def _class_report(self, label: int, suspects: Sequence[int]) -> ClassReport:
        members = self.labels == label
        count = int(members.sum()) + self.support.unused_guesses[self.support.classes[label]]
        if not len(rows := np.flatnonzero(members & self.judged)):
            return ClassReport(count, loo_accuracy=None, suspect_paths=[], needs_more=True)
        accuracy = float(np.mean(self.probabilities[rows].argmax(axis=1) == label))
        doubted = [self.support.examples[row].path for row in suspects if members[row]]
        needs_more = len(rows) < ENOUGH_IMAGES or accuracy < ENOUGH_ACCURACY
        return ClassReport(count, accuracy, doubted, needs_more)

    def _warnings(self, classes: dict[str, ClassReport], coverage: float) -> Iterator[str]:
        if (images := self.judged.sum()) < (needed := fewest_for_coverage(coverage)):
            yield (
                f"To aim for {100 * coverage:g}% coverage, mbtool needs at least {needed} labelled "
                f"images, and this support set is too small, with {images}. A class with only one "
                "image does not count. The sets are widened, and rest on the model's own "
                "probabilities."
            )
        if repeats := [self.support.examples[row].path for row in np.flatnonzero(~self.distinct)]:
            yield (
                f"{len(repeats)} images are near-duplicates or altered copies of others in their "
                f"class, and each group is judged as one image: {some_of(sorted(repeats))}."
            )
        if unjudged := [name for name, each in classes.items() if each.loo_accuracy is None]:
            yield (
                "These classes cannot be judged, which takes two checked images that differ: "
                f"{some_of(unjudged)}. The leave-one-out accuracy says nothing about them."
            )
        if suspects := [path for each in classes.values() for path in each.suspect_paths]:
            yield f"These may be mislabelled: {some_of(suspects)}."
        if needy := [name for name, each in classes.items() if each.needs_more]:
            yield f"More images would help these classes: {some_of(needy)}."
