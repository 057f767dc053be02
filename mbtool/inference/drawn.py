"""A sample of one classifier's answers for a folder, and what the verdicts on it prove.

The figures hold because the classifier, the sample and its size are all fixed before the first
verdict, and because every image of the sample is judged.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from mbtool import __version__
from mbtool.errors import MbtoolError, UsageError
from mbtool.inference.answers import Skipped
from mbtool.inference.check_report import (
    CheckReport,
    ClassAudit,
    ClassInSource,
    Origin,
    SourceFigures,
)
from mbtool.inference.learned import Learned
from mbtool.inference.reader import Named, Read, Reader
from mbtool.inference.score import Mistake
from mbtool.inference.shortfalls import shortfalls
from mbtool.inference.support import NONE_OF_THESE
from mbtool.names import as_text, class_name, look_alikes, some_of
from mbtool.uncertainty import sampling
from mbtool.uncertainty.audit import CONFIDENCE, Audit, Estimate
from mbtool.uncertainty.decisions import Limits, rule_for
from mbtool.uncertainty.evidence import NO_CLASS, Evidence
from mbtool.uncertainty.source_intervals import share_in_source
from mbtool.uncertainty.strangers import is_strange

USUAL_MAX_ERROR = 0.1
MOST_NAMED = 20  # queries, in a report


@dataclass(frozen=True)
class Answered:
    """The images of a folder that have no label, with a classifier's answers."""

    queries: Sequence[str]  # as the user named them
    paths: Sequence[str]
    probabilities: np.ndarray
    unknown: np.ndarray
    labelled: dict[str, int]  # how many of the folder's images have a label, by label
    warnings: list[str]


@dataclass(frozen=True)
class Drawn:
    paths: list[str]  # of the sample, in random order
    classes: list[str]
    labelled: dict[str, int]
    limits: Limits
    strange_above: float
    origin: Origin
    warnings: list[str]
    probabilities: np.ndarray  # these three are for all the images that have no label
    unknown: np.ndarray
    chances: np.ndarray
    rows: np.ndarray  # the sample's rows in those three arrays

    @property
    def weights(self) -> np.ndarray:
        """[sample]: what each verdict counts for as evidence."""
        return sampling.weights_of(self.chances)[self.rows]

    def evidence(self, verdicts: Mapping[str, str]) -> Evidence:
        names = self._truths(verdicts)
        numbers = {name: number for number, name in enumerate(self.classes)}
        numbers |= {name: NO_CLASS - n for n, name in enumerate(sorted({*names} - {*numbers}))}
        truths = np.array([numbers[name] for name in names])
        return Evidence(
            self.probabilities[self.rows], self.unknown[self.rows], truths, self.weights
        )

    def report(self, verdicts: Mapping[str, str]) -> CheckReport:
        truths, evidence = self._truths(verdicts), self.evidence(verdicts)
        lacking = sorted({*truths, *self.labelled} - {*self.classes})
        names = [*self.classes, *lacking]
        numbers = np.array([names.index(each) for each in truths])
        probabilities = np.pad(self.probabilities, [(0, 0), (0, len(lacking))])
        audit = Audit(probabilities, self.chances, self.rows, numbers)
        rule = rule_for(evidence, self.strange_above, self.limits)
        accepted = rule.accepts(self.probabilities, self.unknown)
        answers = [self.classes[each] for each in evidence.probabilities.argmax(axis=1)]
        error = audit.error(np.ones(len(accepted), bool))
        per_class = {
            name: ClassAudit(*audit.of_class(number, self.labelled.get(name, 0)))
            for number, name in enumerate(names)
        }
        if len(self.classes) == 1:
            answers, error, per_class = self._as_flags(truths, per_class)
        mistakes = map(Mistake, self.paths, truths, answers)
        return CheckReport(
            images=len(self.chances) + sum(self.labelled.values()),
            judged=len(self.paths),
            confidence=CONFIDENCE,
            max_error=self.limits.max_error or USUAL_MAX_ERROR,
            accepted=int(accepted.sum()),
            accepted_error=audit.error(accepted),
            error=error,
            per_class=per_class,
            warnings=[
                *shortfalls(evidence, rule, self.limits, self.classes, labels=None),
                *self._warnings(sorted({*truths} - {*self.classes, NONE_OF_THESE})),
            ],
            max_miss=self.limits.max_miss,
            threshold=None if math.isinf(rule.least_confidence) else rule.least_confidence,
            mistakes=[each for each in mistakes if each.truth != each.label],
            origin=self.origin,
            source=self._in_source(truths, names, accepted[self.rows]),
        )

    def _in_source(
        self, verdicts: list[str], names: list[str], accepted: np.ndarray
    ) -> SourceFigures:
        truths = np.array([names.index(each) for each in verdicts])
        is_called = np.eye(len(names), dtype=bool)[self.probabilities[self.rows].argmax(axis=1)]
        if len(self.classes) == 1:
            is_flagged = is_strange(self.unknown[self.rows], self.strange_above)
            is_called = is_called ^ is_flagged[:, None]
        is_wrong, labelled = ~is_called[np.arange(len(truths)), truths], sum(self.labelled.values())

        def share(among: np.ndarray, is_hit: np.ndarray, undrawable: int = labelled) -> Estimate:
            weights, of_one_image = self.weights[among], self.chances.min()
            return share_in_source(weights, is_hit[among], undrawable, of_one_image)

        per_class = {
            name: ClassInSource(
                recall=share(truths == number, is_called[:, number], self.labelled.get(name, 0)),
                precision=share(is_called[:, number], truths == number),
            )
            for number, name in enumerate(names)
        }
        everywhere = np.ones(len(truths), bool)
        return SourceFigures(share(accepted, is_wrong), share(everywhere, is_wrong), per_class)

    def _as_flags(
        self, truths: list[str], per_class: dict[str, ClassAudit]
    ) -> tuple[list[str], Estimate, dict[str, ClassAudit]]:
        """The answers, error and classes' figures if unknown is right for any other than one class.

        Another class's recall is then the share of it that is flagged, and its precision is its
        share of the flagged.
        """
        (own,), is_flagged = self.classes, is_strange(self.unknown, self.strange_above)

        def audit_of(name: str) -> Audit:
            is_so = np.array([each == name for each in truths])
            guessed = ~is_flagged if name == own else is_flagged
            return Audit(np.eye(2)[guessed * 1], self.chances, self.rows, is_so * 1)

        figures = {
            x: ClassAudit(each.count, *audit_of(x).of_class(1, 0)[1:])
            for x, each in per_class.items()
        }
        answers = [
            (NONE_OF_THESE if truth == own else truth) if flagged else own
            for truth, flagged in zip(truths, is_flagged[self.rows], strict=True)
        ]
        return answers, audit_of(own).error(np.ones(len(is_flagged), bool)), figures

    def _truths(self, verdicts: Mapping[str, str]) -> list[str]:
        if others := sorted(verdicts.keys() - {*self.paths}):
            raise UsageError(
                f"These images were not drawn: {some_of(others)}.",
                "Remove them. The figures hold only for the sample as it was drawn.",
            )
        if unjudged := [path for path in self.paths if not str(verdicts.get(path) or "").strip()]:
            raise UsageError(
                f"{len(unjudged)} of the {len(self.paths)} images have no label: "
                f"{some_of(unjudged)}.",
                "Label them all, since leaving out the hard ones would flatter the classifier. "
                "For an image of none of its classes, write any new name, such as 'other'.",
            )
        spaced = {name.strip(): name for name in self.classes}  # a table loses the spaces
        given = (class_name(verdicts[path]) for path in self.paths)
        return [name if name in self.classes else spaced.get(name, name) for name in given]

    def _warnings(self, lacking: list[str]) -> Iterator[str]:
        yield from self.warnings
        if count := sum(self.labelled.values()):
            yield (
                f"{count:,} of the images already had a label. They are in the classes' counts, "
                "and in no other figure."
            )
        if lacking and len(self.classes) == 1:
            yield f"These count as found if they are called unknown: {some_of(lacking)}."
        elif lacking:
            yield f"The classifier lacks these classes, which count as errors: {some_of(lacking)}."
        if lacking:
            yield from look_alikes({*lacking, *self.classes}, "classes")


def answered_by(
    learned: Learned, reader: Reader, images: Iterable[Named], queries: Sequence[str]
) -> Answered:
    support, paths, parts = learned.support, list[str](), []
    labels = {x.content: x.label for x in (*support.examples, *support.outsiders) if not x.is_guess}
    labelled, skipped = Counter[str](), list[str]()
    for batch in reader.batches(images, support.ranges, learned.bank):
        skipped += [each.path for each in batch if isinstance(each, Skipped)]
        read = [each for each in batch if isinstance(each, Read)]
        labelled.update(labels[x.content] or NONE_OF_THESE for x in read if x.content in labels)
        if new := [each for each in read if each.content not in labels]:
            paths += [each.path for each in new]
            parts.append(learned.answers_for(new)[::2])
    if not parts:
        cause = "There is no readable image without a label."
        raise MbtoolError(cause, "Name a folder of new images.")
    probabilities, unknown = map(np.concatenate, zip(*parts, strict=True))
    warning = f"{len(skipped):,} files could not be read, and are left out: {some_of(skipped)}."
    return Answered(queries, paths, probabilities, unknown, labelled, [warning] * bool(skipped))


def draw(
    run: str, learned: Learned, answered: Answered, limits: Limits, count: int, seed: int
) -> Drawn:
    """Draw `count` of the images that have no label, or all of them if there are fewer."""
    if count < 1 or seed < 0:
        raise UsageError(
            f"A sample of {count} cannot be drawn with the seed {seed}.",
            "Give a count of at least 1, and a seed of at least 0.",
        )
    support, probabilities = learned.support, answered.probabilities
    chances = sampling.chances_for(probabilities, min(count, len(probabilities)))
    rows = sampling.draw(probabilities, chances, np.random.default_rng(seed))
    origin = Origin(
        run,
        dict(zip(support.classes, np.bincount(support.labels).tolist(), strict=True)),
        len(support.unlabelled),
        support.choices.prior,
        list(map(as_text, answered.queries[:MOST_NAMED])),
        seed,
        datetime.now(UTC).isoformat(timespec="seconds"),
        __version__,
    )
    return Drawn(
        [answered.paths[row] for row in rows],
        support.classes,
        answered.labelled,
        limits._replace(max_error=limits.max_error or USUAL_MAX_ERROR),
        learned.held_out.strange_above,
        origin,
        answered.warnings,
        probabilities,
        answered.unknown,
        chances,
        rows,
    )
