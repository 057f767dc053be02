"""All that a classifier has learned from one support set. It never changes."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from mbtool.errors import UsageError
from mbtool.inference.answers import Prediction, SupportReport
from mbtool.inference.cross_validation import CrossValidation
from mbtool.inference.heads.protocol import Known
from mbtool.inference.loaded_run import LoadedRun
from mbtool.inference.support import Support
from mbtool.uncertainty.acceptance import confidence_for_error, strange_from
from mbtool.uncertainty.prediction_sets import probabilities_and_sets


class Learned:
    def __init__(self, model: LoadedRun, support: Support, coverage: float, prior: str) -> None:
        settings, ways = model.run.settings, len(support.classes)
        if settings.recipe.fixed_ways and ways != settings.episodes.ways:
            raise UsageError(
                f"The head of '{model.run.name}' is fixed at {settings.episodes.ways} classes, "
                f"and the support set has {ways}.",
                "Use a run whose head takes any number, such as one of `mbtool train taml`.",
            )
        self.support, self.coverage = support, coverage
        self.adapted = model.head.adapt(
            Known(support.inputs, support.labels, support.trusted, support.closest)
        )
        self.prior = np.bincount(support.labels) if prior == "support" else np.ones(ways)
        self._limits: dict[float, tuple[float, float]] = {}  # of confidence and `unknown`, by aim

    @cached_property
    def held_out(self) -> CrossValidation:
        return CrossValidation(self.support, self.adapted)

    @cached_property
    def report(self) -> SupportReport:
        return self.held_out.report(self.coverage)

    @cached_property
    def thresholds(self) -> np.ndarray:
        return self.held_out.thresholds(self.coverage)

    def decisions(
        self, confidence: np.ndarray, unknown: np.ndarray, max_error: float
    ) -> np.ndarray:
        """[images]: "accept", "review" or "unknown"."""
        if max_error not in self._limits:
            held_out, rows = self.held_out, self.held_out.judged
            weighted = held_out.probabilities[rows] * self.prior
            correct = weighted.argmax(axis=1) == held_out.labels[rows]
            self._limits[max_error] = (
                confidence_for_error(
                    weighted.max(axis=1) / weighted.sum(axis=1), correct, max_error
                ),
                strange_from(held_out.unknown[rows]),
            )
        least, strange = self._limits[max_error]
        is_strange = (unknown > strange) | (unknown >= 1)
        return np.where(is_strange, "unknown", np.where(confidence >= least, "accept", "review"))

    def answer(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The probabilities and a mask of each set, [images, ways], and `unknown`, [images]."""
        even, unknown = self.adapted.answer(inputs)
        prior = self.prior.astype(np.float64)
        return *probabilities_and_sets(even, unknown, prior, self.thresholds, np), unknown

    def predictions(
        self, paths: Sequence[str], inputs: np.ndarray, max_error: float | None = None
    ) -> Iterator[Prediction]:
        probabilities, in_set, unknown = self.answer(inputs)
        decisions = [None] * len(paths)
        if max_error is not None:
            decisions = self.decisions(probabilities.max(axis=1), unknown, max_error).tolist()
        classes, ranks = self.support.classes, np.argsort(-probabilities, kind="stable")
        columns = (each.tolist() for each in (probabilities, ranks, in_set, unknown))
        for path, decision, row, ranked, kept, strangeness in zip(
            paths, decisions, *columns, strict=True
        ):
            in_order = [classes[each] for each in ranked if kept[each]]
            by_class = dict(zip(classes, row, strict=True))
            yield Prediction(path, in_order[0], by_class, in_order, strangeness, decision)
