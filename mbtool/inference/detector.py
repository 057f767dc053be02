"""A predictor that knows one class, and says how unlike it each image is."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

from mbtool.episode import Array
from mbtool.errors import UsageError
from mbtool.head.layered import LayeredHead
from mbtool.heuristics.few_examples import anomaly_cutoff
from mbtool.heuristics.good_examples import LIKE_FRAMES, OrdinaryScores
from mbtool.heuristics.localising import FineMap
from mbtool.images.boxes import Box
from mbtool.images.decoding import UnreadableImage, read_upright
from mbtool.images.reference import ImageRef, Label
from mbtool.inference.answers import (
    Answers,
    ClassReport,
    Detection,
    Outcome,
    Region,
    SupportReport,
)
from mbtool.inference.dial import RATES, Dial, Scored
from mbtool.inference.options import Options
from mbtool.inference.pool import Pool
from mbtool.inference.predictor import Outputs, Predictor
from mbtool.inference.scorers import ByPatches, ByResiduals, Reference, one_for_each_scene
from mbtool.inference.training_set import TrainingSet
from mbtool.names import some_of
from mbtool.uncertainty import miss_bound
from mbtool.uncertainty.decisions import DECISIONS, Limits, Rule
from mbtool.uncertainty.evidence import NO_CLASS, Evidence
from mbtool.uncertainty.strangers import FALSE_ALARMS

if TYPE_CHECKING:
    from mbtool.inference.model import Model

ENOUGH_SCENES = 10


class Detector(Predictor):
    """A predictor of one class. Its answer is the anomaly score, and whether that is too high.

    Examples:
        >>> type(load("builtin:characters").adapt("examples_by_class/arc").predictor).__name__
        'Detector'
    """

    DECISIONS = ("accept", "pass", "flag", "pass")

    def __init__(
        self,
        model: "Model",
        training: TrainingSet,
        options: Options,
        reference: Reference | None = None,
    ) -> None:
        """`reference` is what it made of this very training set before, if that was kept."""
        if not isinstance(model.head, LayeredHead):
            raise UsageError(
                f"'{model.run.name}' needs two classes or more, and the support set has one.",
                "Add examples of another, or use a built-in run such as builtin:photos.",
            )
        self.training, examples, embedder = training, training.examples, training.embedder
        pool = examples.pool.take(examples.taught)
        self._labels, owners = self._images_among(examples.taught)
        self._most_tiles = int(np.bincount(owners).max())
        self.scorer: ByPatches | ByResiduals
        if width := embedder.patch_width:
            unlabelled = training.unlabelled.take(training.rows_without_label())
            self.scorer = ByPatches(pool, owners, width, unlabelled, reference)
            embedder = replace(embedder, bank=self.scorer.bank)
        else:
            self.scorer = ByResiduals(pool.features, model.head.width)
        left_out = np.where([x.is_guess for x in self._labels], np.nan, self.scorer.left_out)
        self._scenes = one_for_each_scene(left_out, self.scorer.scenes)
        # The frames of one scene are all that there is to go by, though they back no rate.
        known = self._scenes if len(self._scenes) > 1 else ~np.isnan(left_out)
        self._ordinary = OrdinaryScores.of(left_out[known], self.scorer.usual_spread)
        super().__init__(model, training, options, embedder)

    def cutoff_for(self, false_alarms: float) -> float:
        if self.options.trusts_examples:
            return anomaly_cutoff(self._ordinary.scores, false_alarms)
        return self._ordinary.cutoff(false_alarms)

    def dial(self, limits: Limits | None = None) -> Dial:
        """The cut-off within these limits or its own, and the false alarms and misses at each."""
        cutoff, aim = self.rule(limits).cutoff, self.options.false_alarms or FALSE_ALARMS
        scores = self._ordinary.scores if len(self._scenes) > 1 else np.zeros(0)
        good, defects = Scored(scores, np.ones(len(scores))), self.evidence
        if self.certificate:
            of_good = defects.where(defects.truths == 0)
            good = Scored(of_good.unknown, of_good.weights)
        defects = defects.where(defects.truths < 0)
        return Dial.of(
            aim if cutoff == self.cutoff else None,
            cutoff,
            map(self.cutoff_for, RATES),
            good,
            Scored(defects.unknown, defects.weights),
        )

    def rule(self, limits: Limits | None = None) -> Rule:
        if self.certificate:
            return super().rule(limits)
        # Examples can set the cut-off, but only a check can show how many defects there are.
        limits = limits or self.options.limits
        return (
            super()
            .rule(Limits(max_miss=limits.max_miss))
            ._replace(least_confidence=math.inf, has_limit=any(limits))
        )

    def report(self) -> SupportReport:
        (name,), notes, count = self.classes, self.training.notes, len(self._labels)
        odd = self._scenes[self._ordinary.suspects()] if len(self._scenes) > 1 else ()
        members = (np.flatnonzero(self.scorer.scenes == each) for each in odd)
        suspects = [self._labels[x].image.name for each in members for x in each]
        classes = {name: ClassReport(count, None, suspects, len(self._scenes) < ENOUGH_SCENES)}
        warnings = [*notes.warnings, *self._warnings(suspects)]
        return SupportReport(classes, self.options.coverage, notes.skipped, warnings, self.dial())

    def left_out_answers(self) -> dict[str, np.ndarray]:
        return {}

    def outcomes(
        self,
        answers: Answers,
        limits: Limits | None = None,
        pool: Pool | None = None,
        images: Sequence[ImageRef] = (),
    ) -> Iterator[Outcome]:
        names, cutoff = dict(zip(DECISIONS, self.DECISIONS, strict=True)), self.rule(limits).cutoff
        for row, x in enumerate(self.predictions(answers, limits, pool)):
            figures = x.label, x.unknown, names[x.decision], x.content, x.spot
            found = Detection(
                x.path, *figures, box=x.box, columns=x.columns, unusual=x.unusual, looks=x.looks
            )
            yield self._located(found, images[row], cutoff) if images else found

    def warnings_for(self, pool: Pool) -> Iterator[str]:
        patches = 0 if pool.unusual is None else pool.unusual.shape[1]
        if any(each.size > self._most_tiles * patches for each in pool.tiled):
            yield (
                "Some images have more tiles than any example, and each is a chance of a false "
                "alarm. So there will be more than is stated: give whole frames as examples."
            )

    def shortfalls(self, limits: Limits | None = None) -> list[str]:
        limits = limits or self.options.limits
        if self.certificate or not any(limits):
            return super().shortfalls(limits)
        found = [
            "Examples cannot show how many defects pass for good, so no answer is accepted within "
            "a limit. Check a sample to learn that."
        ]
        lacking = limits.max_miss and miss_bound.labels_lacking(self.evidence, limits.max_miss)
        if lacking:
            found.append(
                f"To set the cut-off for that miss rate, give {lacking[NO_CLASS]} more defects "
                "with --defects. Until then it is set for the false alarms."
            )
        return found

    def _located(self, found: Detection, image: ImageRef, cutoff: float) -> Detection:
        """The answer with its spot and regions, which take a second look at the pixels."""
        if found.unusual is None:
            return found
        try:
            picture, _, (width, height) = read_upright(image, self.embedder.ranges)
        except UnreadableImage:  # its file has just gone
            return found
        fine = FineMap.of(found.unusual, picture)
        left, top = (max(math.floor(each), 0) for each in (image.box or (0, 0))[:2])
        corner, size = np.array([left, top] * 2), np.array([width, height] * 2)
        regions = [
            Region(Box(*np.rint(corner + size * edges).astype(int).tolist()), round(area, 6))
            for edges, area in (fine.places(cutoff) if found.decision == "flag" else ())
        ]
        return replace(found, spot=fine.peak, regions=regions)

    def _images_among(self, rows: list[int]) -> tuple[list[Label], np.ndarray]:
        """A label for each whole image of these examples, and which image each row belongs to."""
        labels = [self.training.examples.labels[row] for row in rows]
        if not self.training.embedder.framing.tile:
            return labels, np.arange(len(labels))
        whole = {x.image.path: x._replace(image=ImageRef(x.image.path)) for x in labels}
        numbers = {path: number for number, path in enumerate(whole)}
        return list(whole.values()), np.array([numbers[x.image.path] for x in labels])

    def _warnings(self, suspects: list[str]) -> Iterator[str]:
        scenes, count = len(np.unique(self.scorer.scenes)), len(self._labels)
        if scenes < count:
            yield f"Some examples nearly repeat others, so the {count} count as {scenes}."
        if (reference := self.scorer.reference) and 0 < reference.typical < LIKE_FRAMES:
            yield (
                "The examples are as alike as the frames of one burst. If they all show one part, "
                "nearly every other will be flagged: give different parts."
            )
        if len(self._scenes) < ENOUGH_SCENES:
            outcome = "is rough" if self.cutoff < 1 else "cannot be set"
            yield (
                f"With so few examples of the one class '{self.classes[0]}', the cut-off "
                f"{outcome}. Give at least {ENOUGH_SCENES} that differ."
            )
        if suspects:
            yield f"Make sure that the most unusual examples are good: {some_of(suspects)}."

    def _plain_outputs(self, features: Array, unusual: Array | None, ops: ModuleType) -> Outputs:
        unknown = self.scorer.scores(features, unusual, ops)
        certain = ops.ones_like(unknown)[:, None]
        return Outputs(certain, certain > 0, unknown)

    def _evidence_of_examples(self) -> Evidence:
        """None of them counts, since they were given for being of the one class."""
        return Evidence(np.ones((0, 1)), np.zeros(0), np.zeros(0, int), np.zeros(0))

    def _evidence_of_outsiders(self) -> Iterator[Evidence]:
        """The defects, but for those that were picked for how they look."""
        examples = self.training.examples
        if rows := [row for row in examples.outsiders if examples.labels[row].evidence_weight]:
            pool, (labels, owners) = (
                self.embedder.adopt(examples.pool.take(rows)),
                self._images_among(rows),
            )
            unknown, weights = np.zeros(len(labels)), [each.evidence_weight for each in labels]
            np.maximum.at(unknown, owners, self.scorer.scores(pool.features, pool.unusual, np))
            yield Evidence(
                np.ones((len(labels), 1)),
                unknown,
                np.full(len(labels), NO_CLASS),
                np.array(weights),
            )
