"""All that a classifier has learned from one support set. It never changes."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from types import ModuleType

import numpy as np

from mbtool.episode import Array
from mbtool.errors import UsageError
from mbtool.inference.answers import Prediction, SupportReport
from mbtool.inference.cross_validation import CrossValidation
from mbtool.inference.heads.protocol import Known
from mbtool.inference.loaded_run import LoadedRun
from mbtool.inference.reader import Read
from mbtool.inference.shortfalls import shortfalls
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
        if settings.recipe.fixed_ways and ways != settings.episodes.ways:
            raise UsageError(
                f"The head of '{model.run.name}' is fixed at {settings.episodes.ways} classes, "
                f"and the support set has {ways}.",
                "Use a run whose head takes any number, such as one of `mbtool train taml`.",
            )
        self.support, self.coverage = support, support.choices.coverage
        repeats = Repeats(support.closest, support.copy_pairs(model.reader.format.drawings))
        self._known = Known(support.inputs, support.labels, support.trusted, repeats)
        self._head, self.adapted = model.head, model.head.adapt(self._known)
        by_support = support.choices.prior == "support"
        self.prior = np.bincount(support.labels) * 1.0 if by_support else np.ones(ways)
        self.folder = folder_of(self.held_out, model.balancing) if support.unlabelled else None
        self._rules: dict[Limits, Rule] = {}

    @cached_property
    def held_out(self) -> CrossValidation:
        return CrossValidation(self.support, self.adapted)

    @cached_property
    def report(self) -> SupportReport:
        suspects = suspect_rows(self._head, self._known, self.held_out)
        report = self.held_out.report(self.coverage, suspects)
        if self.support.unlabelled and not self.folder:
            report.warnings.append(
                "Too few of the unlabelled images are like the examples to learn anything from."
            )
        return report

    @cached_property
    def thresholds(self) -> np.ndarray:
        return self.held_out.thresholds(self.coverage)

    @cached_property
    def evidence(self) -> Evidence:
        """The evidence for bounds: a check's verdicts, or else the examples' left-out answers."""
        if self.support.verdicts:
            return self.support.verdicts
        left_out = self.held_out.evidence()
        parts = [left_out._replace(probabilities=self.weighed(left_out.probabilities, None, np))]
        if drawn := [each for each in self.support.outsiders if each.weight]:
            probabilities, _, unknown = self.answer(np.stack([each.inputs for each in drawn]))
            weights = np.array([each.weight for each in drawn])
            parts.append(Evidence(probabilities, unknown, np.full(len(drawn), NO_CLASS), weights))
        return Evidence(*map(np.concatenate, zip(*parts, strict=True)))

    def rule(self, limits: Limits) -> Rule:
        if limits not in self._rules:
            level, is_check = self.held_out.strange_above, bool(self.support.verdicts)
            self._rules[limits] = rule_for(self.evidence, level, limits, is_check)
        return self._rules[limits]

    def shortfalls(self, limits: Limits) -> list[str]:
        """Why answers cannot be accepted within these limits, and what would help."""
        if not any(limits):
            return []
        labels = None if self.support.verdicts else int(self.support.trusted.sum())
        rule, classes = self.rule(limits), self.support.classes
        return list(shortfalls(self.evidence, rule, limits, classes, labels))

    def answer(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The probabilities and a mask of each set, [images, ways], and `unknown`, [images]."""
        chunks = (inputs[start : start + CHUNK] for start in range(0, len(inputs), CHUNK))
        parts = (self.completed(*self.adapted.answer(each), each, np) for each in chunks)
        probabilities, in_set, unknown = map(np.concatenate, zip(*parts, strict=True))
        return probabilities, in_set, unknown

    def completed(
        self, even: Array, unknown: Array, inputs: Array, ops: ModuleType
    ) -> tuple[Array, Array, Array]:
        """Turn the head's output into that of `answer`. `ops` is NumPy or `keras.ops`."""
        probabilities = self.weighed(even, inputs, ops)
        strange = is_strange(unknown, self.held_out.strange_above)
        return probabilities, sets_of(probabilities, even, self.thresholds, strange, ops), unknown

    def weighed(self, even: Array, inputs: Array | None, ops: ModuleType) -> Array:
        """The head's probabilities, under the prior and with what the folder has taught."""
        learned = self.folder.probabilities(even, inputs, ops) if self.folder else even
        weighted = learned * (self.prior if ops is np else self.prior.astype(np.float32))
        return weighted / ops.sum(weighted, axis=1, keepdims=True)

    def predictions(self, images: Sequence[Read], limits: Limits) -> Iterator[Prediction]:
        probabilities, in_set, unknown = self.answer(np.stack([each.inputs for each in images]))
        is_outsider = np.array([self.support.mark_of(*each[:2]) == "" for each in images])
        in_set[is_outsider], decisions = True, [None] * len(images)
        if any(limits):
            decided = self.rule(limits).decisions(probabilities, unknown)
            decisions = np.where(is_outsider, "unknown", decided).tolist()
        classes, ranks = self.support.classes, np.argsort(-probabilities, kind="stable")
        columns = (each.tolist() for each in (probabilities, ranks, in_set, unknown))
        for image, decision, row, ranked, kept, strangeness in zip(
            images, decisions, *columns, strict=True
        ):
            in_order = [classes[each] for each in ranked if kept[each]]
            by_class = dict(zip(classes, row, strict=True))
            yield Prediction(
                image.path, in_order[0], by_class, in_order, strangeness, decision, image.content
            )
