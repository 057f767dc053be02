"""A predictor that knows one class, and says how unlike it each image is."""

import math
from collections.abc import Sequence
from dataclasses import replace
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

from mbtool.encoders.bank import Bank
from mbtool.episode import Array
from mbtool.errors import UsageError
from mbtool.head import anomaly, answering, patches
from mbtool.head.experts import as_blocks
from mbtool.head.layered import LayeredHead
from mbtool.head.residuals import log_residuals
from mbtool.heuristics.few_examples import anomaly_cutoff
from mbtool.inference.answers import ClassReport, SupportReport
from mbtool.inference.options import Options
from mbtool.inference.predictor import Outputs, Predictor
from mbtool.inference.training_set import TrainingSet
from mbtool.process import runtime
from mbtool.process.threads import in_threads
from mbtool.uncertainty.decisions import Limits
from mbtool.uncertainty.evidence import Evidence

if TYPE_CHECKING:
    from mbtool.inference.model import Model

ENOUGH_EXAMPLES = 10
MOST_IN_BANK, MOST_LEFT_OUT = 24, 200  # examples: more cost time, and tell little more
TWIN_SHARE = 0.4  # of the usual distance between two examples: nearer ones show the same scene
HIGHEST_SCORE = 0.999  # since 1 is kept for what is surely of no class


class Detector(Predictor):
    """A predictor of one class. Its answer is the anomaly score, and whether that is too high.

    Examples:
        >>> type(load("builtin:characters").adapt("examples_by_class/arc").predictor).__name__
        'Detector'
    """

    def __init__(self, model: "Model", training: TrainingSet, options: Options) -> None:
        if not isinstance(model.head, LayeredHead):
            raise UsageError(
                f"'{model.run.name}' needs two classes or more, and the support set has one.",
                "Add examples of another, or use a built-in run such as builtin:photos.",
            )
        examples, embedder = training.examples, training.embedder
        pool = examples.pool.take(examples.taught)
        self._scorer: ByPatches | ByResiduals
        if embedder.patch_width:
            self._scorer = ByPatches(pool.codes, embedder.patch_width)
            embedder = replace(embedder, bank=self._scorer.bank)
        else:
            self._scorer = ByResiduals(pool.features, model.head.width)
        self._labels = [examples.labels[row] for row in examples.taught]
        self._judged = ~np.isnan(self._scorer.left_out) & [not x.is_guess for x in self._labels]
        cutoff = anomaly_cutoff(self._scorer.left_out[self._judged])
        super().__init__(model, training, options, embedder, cutoff)

    def report(self) -> SupportReport:
        (name,), notes = self.classes, self.training.notes
        warnings = list(notes.warnings)
        if needs_more := bool(self._judged.sum() < ENOUGH_EXAMPLES):
            outcome = "is rough" if self.cutoff < 1 else "cannot be set"
            warnings.append(
                f"With so few examples of the one class '{name}', the cut-off for unknown "
                f"{outcome}. Give at least {ENOUGH_EXAMPLES} that differ."
            )
        classes = {name: ClassReport(len(self._labels), None, [], needs_more)}
        return SupportReport(classes, self.options.coverage, notes.skipped, warnings)

    def left_out_answers(self) -> dict[str, np.ndarray]:
        return {}

    def shortfalls(self, limits: Limits | None = None) -> list[str]:
        if self.certificate or not math.isinf(self.rule(limits).least_confidence):
            return super().shortfalls(limits)
        return [
            "Examples of one class cannot show how many other images pass for it, so no answer is "
            "accepted within a limit. Check a sample to learn that."
        ]

    def _plain_outputs(self, features: Array, unusual: Array | None, ops: ModuleType) -> Outputs:
        unknown = self._scorer.scores(features, unusual, ops)
        certain = ops.ones_like(unknown)[:, None]
        return Outputs(certain, certain > 0, unknown)

    def _evidence_of_examples(self) -> Evidence:
        """Only those drawn at random count: the others were given for being of the one class."""
        count, weights = len(self._labels), np.array([each.weight for each in self._labels])
        evidence = Evidence(
            np.ones((count, 1)), self._scorer.left_out, np.zeros(count, int), weights
        )
        return evidence.where(self._judged & [each.origin == "random" for each in self._labels])


class ByPatches:
    """Scores an image by its most unusual patches, against a bank of the examples."""

    def __init__(self, codes: Sequence[np.ndarray | None], width: int) -> None:
        """`codes` has each example's patches, or None where a saved classifier dropped them."""
        kept = [(row, code) for row, code in enumerate(codes) if code is not None]
        rows, used = zip(*kept[:MOST_LEFT_OUT], strict=True)
        self.bank = Bank(used[:MOST_IN_BANK], width, "good")
        self.left_out = np.full(len(codes), np.nan, np.float32)
        by_image = in_threads(self.bank.distances_by_image, used, runtime.cores())
        apart = np.mean(by_image, axis=1)
        is_other = np.eye(len(used), len(self.bank.codes)) == 0
        if is_other.any():
            is_other &= apart >= TWIN_SHARE * np.median(apart[is_other])
        for row, distances, others in zip(rows, by_image, is_other, strict=True):
            if others.any():
                unusual = patches.patch_scores(distances[None][..., others], np)
                self.left_out[row] = self.scores(None, unusual, np)[0]

    def scores(self, _features: Array | None, unusual: Array, ops: ModuleType) -> Array:
        unusual = np.float32(unusual) if ops is np else unusual  # a pool keeps them in 16 bits
        return ops.clip(patches.image_scores(unusual, ops), 0, HIGHEST_SCORE)


class ByResiduals:
    """For an encoder that gives no patches: how much of an image the examples cannot explain."""

    def __init__(self, features: np.ndarray, width: int) -> None:
        self.width, anchors = width, np.arange(min(len(features), anomaly.MOST_ANCHORS))
        self.projection, of_anchors = anomaly.projection_for(features, anchors, width)
        self.has_blanks = answering.blank(features, np).max()
        self.left_out = self.scores(features, None, np)
        self.left_out[anchors] = anomaly.squashed(of_anchors, np) if len(features) > 2 else np.nan

    def scores(self, features: Array, _unusual: Array | None, ops: ModuleType) -> Array:
        blocks = as_blocks(features, self.width, ops)
        squashed = anomaly.squashed(log_residuals(self.projection, blocks, ops), ops)
        return ops.maximum(squashed, answering.blank(blocks[0], ops) - self.has_blanks)
