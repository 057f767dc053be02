"""A predictor some of whose classes have a name, and as yet no example."""

from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

from mbtool.episode import Array
from mbtool.head.arrays import softmax
from mbtool.inference.answers import ClassReport, SupportReport
from mbtool.inference.options import Options
from mbtool.inference.predictor import Outputs, Predictor
from mbtool.inference.training_set import FEWEST_FOR_NAMES, TrainingSet
from mbtool.names import some_of
from mbtool.uncertainty.decisions import Limits
from mbtool.uncertainty.evidence import Evidence

if TYPE_CHECKING:
    from mbtool.inference.model import Model

# From a name's cosine to its logit. With a folder, it is over the root of that cosine's deviation.
WEIGHT, WEIGHT_WITH_FOLDER = 35.0, 10.0
LEAST_DEVIATION = 0.003  # or names that no image fits would be blown up
HALVING = (
    10  # examples that were picked or drawn, with which a class that none shows is half as likely
)


class NamedClassifier(Predictor):
    """A predictor that goes by its classes' names, wherever it has no examples to go by."""

    def __init__(
        self, model: "Model", training: TrainingSet, options: Options, taught: Predictor | None
    ) -> None:
        """`taught` tells apart the classes that have examples, if there are two or more."""
        self._taught = taught
        super().__init__(model, training, options, training.embedder)
        self._names, examples = training.name_scores(self.classes), training.examples
        self._weight = np.full(len(self.classes), WEIGHT, np.float32)
        if len(rows := training.rows_without_label()) >= FEWEST_FOR_NAMES:
            deviations = self._names.of(training.unlabelled.features[rows]).std(axis=0)
            self._weight = WEIGHT_WITH_FOLDER / np.sqrt(np.maximum(deviations, LEAST_DEVIATION))
        self._members = np.equal.outer(np.array(examples.classes, object), self.classes).astype(
            np.float32
        )
        self._is_shown = self._members.sum(axis=0)
        sought = sum(examples.labels[row].origin in ("chosen", "random") for row in examples.taught)
        self._shifts = (1 - self._is_shown) * np.float32(-np.log1p(sought / HALVING))

    def cutoff_for(self, false_alarms: float) -> float:
        return 1.0  # an image that is unlike the examples may well be of a class that has none

    def report(self) -> SupportReport:
        counts, notes = self.training.examples.counts(), self.training.notes
        classes = {
            x: ClassReport(counts.get(x, 0), None, [], needs_more=True) for x in self.classes
        }
        warning = (
            f"These classes have only their names to go by, which is often wrong: "
            f"{some_of([x for x in self.classes if x not in counts])}. Give each an example."
        )
        return SupportReport(
            classes, self.options.coverage, notes.skipped, [*notes.warnings, warning]
        )

    def left_out_answers(self) -> dict[str, np.ndarray]:
        return {}

    def shortfalls(self, limits: Limits | None = None) -> list[str]:
        if self.certificate or not any(limits or self.options.limits):
            return super().shortfalls(limits)
        return ["Names back no limit, so no answer is accepted. Check a sample."]

    def _plain_outputs(self, features: Array, unusual: Array | None, ops: ModuleType) -> Outputs:
        probabilities = softmax(self._names.of(features) * self._weight + self._shifts, ops)
        unknown = 0 * probabilities[:, 0]
        if self._taught:
            among, _, unknown = self._taught.outputs(features, unusual, ops)
            shown = ops.sum(probabilities * self._is_shown, axis=1, keepdims=True)
            probabilities = probabilities * (1 - self._is_shown) + shown * (among @ self._members)
        # Nothing calibrates the sets, so none rules a class out.
        return Outputs(probabilities, probabilities >= 0, ops.minimum(unknown, 0.999))

    def _evidence_of_examples(self) -> Evidence:
        return Evidence(
            np.zeros((0, len(self.classes))), np.zeros(0), np.zeros(0, int), np.zeros(0)
        )
