"""All that a classifier has learned from one support set. It never changes."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from types import ModuleType

import numpy as np

from mbtool.episode import Array
from mbtool.errors import UsageError
from mbtool.head.patches import FOCUSES
from mbtool.images.boxes import split_box
from mbtool.inference.answers import Prediction, SupportReport
from mbtool.inference.cross_validation import CrossValidation
from mbtool.inference.heads.layered import LayeredHead
from mbtool.inference.heads.one_class import ByPatches, ByResiduals, OneClass
from mbtool.inference.heads.protocol import Known
from mbtool.inference.loaded_run import LoadedRun
from mbtool.inference.outsiders import Outsiders
from mbtool.inference.patches import all_compared
from mbtool.inference.reader import Read
from mbtool.inference.shortfalls import shortfalls
from mbtool.inference.spots import as_map
from mbtool.inference.support import Support
from mbtool.inference.suspects import suspect_rows
from mbtool.inference.unlabelled import folder_of
from mbtool.uncertainty.decisions import Limits, Rule, rule_for
from mbtool.uncertainty.evidence import NO_CLASS, Evidence
from mbtool.uncertainty.near_duplicates import Repeats
from mbtool.uncertainty.prediction_sets import sets_of
from mbtool.uncertainty.strangers import is_strange

CHUNK = 256  # images that are answered at once, so that they stay in the processor's cache


class Learned:
    def __init__(self, model: LoadedRun, support: Support) -> None:
        settings, ways = model.run.settings, len(support.classes)
        if settings.fixed_ways and ways != settings.episodes.ways:
            raise UsageError(
                f"The head of '{model.run.name}' is fixed at {settings.episodes.ways} classes, "
                f"and the support set has {ways}.",
                "Use a run whose head takes any number, such as one of `mbtool train taml`.",
            )
        support, self.bank = support.compared(model.reader.patch_width)
        self.support, self.coverage = support, support.choices.coverage
        repeats = Repeats(support.closest, support.copy_pairs(model.reader.format.drawings))
        self._known = Known(support.inputs, support.labels, support.trusted, repeats)
        self._head, self.has_one_class = model.head, ways == 1
        self.adapted = _one_class(model, support) if ways == 1 else model.head.adapt(self._known)
        if isinstance(self.adapted, ByPatches):
            self.bank = self.adapted.bank
        by_support = support.choices.prior == "support"
        self.prior = np.bincount(support.labels) * 1.0 if by_support else np.ones(ways)
        self._studies = bool(support.unlabelled) and ways > 1
        self.folder = folder_of(self.held_out, model.balancing) if self._studies else None
        self._rules: dict[Limits, Rule] = {}

    @cached_property
    def held_out(self) -> CrossValidation:
        return CrossValidation(self.support, self.adapted)

    @cached_property
    def report(self) -> SupportReport:
        suspects = (
            [] if self.has_one_class else suspect_rows(self._head, self._known, self.held_out)
        )
        report = self.held_out.report(self.coverage, suspects)
        if self.support.is_as_saved:  # its labels were warned of when it was saved
            return replace(report, warnings=list(self.support.warnings))
        if self._studies and not self.folder:
            report.warnings.append(
                "Too few of the unlabelled images are like the examples to learn anything from."
            )
        return report

    @cached_property
    def thresholds(self) -> np.ndarray:
        return self.held_out.thresholds(self.coverage)

    @cached_property
    def outsiders(self) -> Outsiders | None:
        if not (self.support.outsiders and isinstance(self._head, LayeredHead)):
            return None
        examples, outsiders = (
            np.stack([each.inputs for each in all_compared(images, self.bank)])
            for images in (self.support.examples, self.support.outsiders)
        )
        return Outsiders(self._head, self._known._replace(inputs=examples), outsiders)

    @cached_property
    def evidence(self) -> Evidence:
        """The evidence for bounds: a check's verdicts, or else the examples' left-out answers."""
        if self.support.verdicts:
            return self.support.verdicts
        left_out = self.held_out.evidence()
        parts = [left_out._replace(probabilities=self.weighed(left_out.probabilities, None, np))]
        if drawn := [each for each in self.support.outsiders if each.weight]:
            # They are answered without what they have taught.
            inputs, unusual = self._arrays_of([each.as_read for each in drawn])
            even, unknown = self.adapted.answer(inputs if unusual is None else unusual)
            probabilities = self.weighed(even, inputs, np)
            weights = np.array([each.weight for each in drawn])
            parts.append(Evidence(probabilities, unknown, np.full(len(drawn), NO_CLASS), weights))
        return Evidence(*map(np.concatenate, zip(*parts, strict=True)))

    def rule(self, limits: Limits) -> Rule:
        if limits not in self._rules:
            self._rules[limits] = rule_for(self.evidence, self.held_out.strange_above, limits)
        return self._rules[limits]

    def shortfalls(self, limits: Limits) -> list[str]:
        """Why answers cannot be accepted within these limits, and what would help."""
        if not any(limits):
            return []
        labels = None if self.support.verdicts else int(self.support.trusted.sum())
        rule, classes = self.rule(limits), self.support.classes
        if self.has_one_class and labels is not None and math.isinf(rule.least_confidence):
            return [
                "Examples of one class cannot show how many other images pass for it, so no answer "
                "is accepted within a limit. Check a sample to learn that."
            ]
        return list(shortfalls(self.evidence, rule, limits, classes, labels))

    def answers_for(self, images: Sequence[Read]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The probabilities and a mask of each set, [images, ways], and `unknown`, [images]."""
        return self.answer(*self._arrays_of(images))

    def answer(
        self, inputs: np.ndarray, unusual: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """As `answers_for`, from inputs that already end in the blocks of this `bank`."""
        asked = inputs if unusual is None else unusual
        chunks = (slice(start, start + CHUNK) for start in range(0, len(inputs), CHUNK))
        parts = (self.completed(*self.adapted.answer(asked[x]), inputs[x], np) for x in chunks)
        probabilities, in_set, unknown = map(np.concatenate, zip(*parts, strict=True))
        return probabilities, in_set, unknown

    def completed(
        self, even: Array, unknown: Array, inputs: Array, ops: ModuleType
    ) -> tuple[Array, Array, Array]:
        """Turn the head's output into that of `answer`. `ops` is NumPy or `keras.ops`."""
        probabilities, level = self.weighed(even, inputs, ops), self.held_out.strange_above
        if self.outsiders:
            unknown = self.outsiders.raised(unknown, inputs, level, ops)
        strange = is_strange(unknown, level)
        return probabilities, sets_of(probabilities, even, self.thresholds, strange, ops), unknown

    def weighed(self, even: Array, inputs: Array | None, ops: ModuleType) -> Array:
        """The head's probabilities, under the prior and with what the folder has taught."""
        learned = self.folder.probabilities(even, inputs, ops) if self.folder else even
        weighted = learned * (self.prior if ops is np else self.prior.astype(np.float32))
        return weighted / ops.sum(weighted, axis=1, keepdims=True)

    def predictions(
        self, images: Sequence[Read], limits: Limits, with_features: bool = False
    ) -> Iterator[Prediction]:
        images = all_compared(images, self.bank)
        probabilities, in_set, unknown = self.answers_for(images)
        is_outsider = np.array([self.support.mark_of(*each[:2]) == "" for each in images])
        in_set[is_outsider] = True
        decided = self.rule(limits).decisions(probabilities, unknown)
        decisions = np.where(is_outsider, "unknown", decided).tolist()
        classes, ranks = self.support.classes, np.argsort(-probabilities, kind="stable")
        columns = (each.tolist() for each in (probabilities, ranks, in_set, unknown))
        pooled = slice(-len(FOCUSES) * self.bank.width if self.bank else None)
        for image, decision, row, ranked, kept, strangeness in zip(
            images, decisions, *columns, strict=True
        ):
            in_order = [classes[each] for each in ranked if kept[each]]
            unusual = image.patches and image.patches.unusual
            path, box = split_box(image.path)
            yield Prediction(
                path,
                in_order[0],
                dict(zip(classes, row, strict=True)),
                in_order,
                strangeness,
                decision,
                image.content,
                unusual=None if unusual is None else as_map(unusual),
                features=image.inputs[pooled] if with_features else None,
                box=box,
            )

    def _arrays_of(self, images: Sequence[Read]) -> tuple[np.ndarray, np.ndarray | None]:
        """The images' inputs, and how unusual their patches are if the head answers from that."""
        images = all_compared(images, self.bank)
        inputs = np.stack([each.inputs for each in images])
        if not isinstance(self.adapted, ByPatches):
            return inputs, None
        return inputs, np.array([each.patches and each.patches.unusual for each in images], "f4")


def _one_class(model: LoadedRun, support: Support) -> OneClass:
    if not isinstance(model.head, LayeredHead):
        raise UsageError(
            f"'{model.run.name}' needs two classes or more, and the support set has one.",
            "Add examples of another, or use a built-in run such as builtin:photos.",
        )
    if width := model.reader.patch_width:
        return ByPatches([x.patches and x.patches.code for x in support.examples], width)
    return ByResiduals(support.inputs, model.head.width)
