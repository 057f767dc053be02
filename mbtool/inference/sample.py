"""A sample of one classifier's answers for a folder, and what the verdicts on it prove.

The figures hold because the classifier and the sample are fixed before the first verdict, and every
image of the sample is judged. An extension is one more look, and has its own part of the risk.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import compress
from pathlib import Path
from typing import NamedTuple, get_type_hints

import msgspec
import numpy as np

from mbtool import __version__
from mbtool.errors import MbtoolError, UsageError
from mbtool.images.markers import is_marker
from mbtool.images.reference import NONE_OF_THESE, columns_among
from mbtool.inference.answers import Answers, Mistake
from mbtool.inference.certificate import (
    Certificate,
    CheckReport,
    ClassAudit,
    ClassInSource,
    Origin,
    SourceFigures,
)
from mbtool.inference.drift import Baseline
from mbtool.inference.options import USUAL_MAX_ERROR, shortfalls
from mbtool.inference.predictor import Predictor
from mbtool.io.files import digest, read_hdf5_content, write_hdf5
from mbtool.names import as_meant, as_text, class_name, look_alikes, some_of
from mbtool.uncertainty import error_bound, sampling
from mbtool.uncertainty.audit import CONFIDENCE, Audit, Estimate
from mbtool.uncertainty.decisions import Limits, Rule, eligible, rule_for
from mbtool.uncertainty.evidence import NO_CLASS, Evidence
from mbtool.uncertainty.source_intervals import share_in_source
from mbtool.uncertainty.strangers import is_unknown

MOST_NAMED, MOST_GROUPS = 20, 200  # queries and a column's values, in a report
ARRAYS = ("probabilities", "unknown", "chances", "rows")
REMEDY = "Restore it from a copy, or draw a new sample."
# The same image, held against the same examples, gets the same anomaly score to within this.
SAME_SCORE = 1e-4


class Look(NamedTuple):
    """The verdicts as they stood at one report, and the rule that they earned."""

    evidence: Evidence
    risk: float
    rule: Rule


@dataclass(frozen=True, eq=False)
class Sample:
    """A random sample of one predictor's answers for a folder. A `Check` holds one.

    Attributes:
        paths: The images to judge, in random order.
        limits: What the verdicts are to earn a threshold for.
        fingerprint: That of the predictor.

    Examples:
        >>> predictor = classifier.predictor
        >>> answers = predictor.answer(predictor.embedder.embed(["new_images/"]).pool)
        >>> len(Sample.draw(predictor, answers, count=4, seed=0).paths)
        4
    """

    paths: list[str]
    classes: list[str]
    labelled: dict[str, int]  # how many of the folder's images have a label, by label
    limits: Limits
    cutoff: float
    origin: Origin
    warnings: list[str]
    probabilities: np.ndarray  # these three are for all the images that have no label
    unknown: np.ndarray
    chances: np.ndarray
    rows: np.ndarray  # the sample's rows in those three arrays
    fingerprint: str = ""
    folder: str = ""  # a digest of the images that it was drawn from
    first_risk: float = error_bound.FIRST_LOOK
    earlier_sizes: tuple[int, ...] = ()  # that it had before each extension
    # For all the folder's images, those with no label first. `their_labels` are those of the rest.
    columns: dict[str, list[str]] = field(default_factory=dict)
    their_labels: list[str] = field(default_factory=list)
    baseline: Baseline = field(default_factory=Baseline)

    @classmethod
    def draw(
        cls,
        predictor: Predictor,
        answers: Answers,
        count: int,
        seed: int,
        limits: Limits | None = None,
        queries: Sequence[str] = (),
        warnings: Sequence[str] = (),
    ) -> "Sample":
        """Draw `count` of the images that have no label, or all of them if there are fewer.

        The report names the `queries` that the answers are for, and repeats the `warnings`.
        """
        if count < 1 or seed < 0:
            raise UsageError(
                f"A sample of {count} cannot be drawn with the seed {seed}.",
                "Give a count of at least 1, and a seed of at least 0.",
            )
        training, limits = predictor.training, limits or predictor.options.limits
        columns, their_labels = _columns_of(predictor, answers)
        baseline, (answers, labelled) = Baseline.of(answers), _without_labels(predictor, answers)
        if not answers:
            cause = "There is no readable image without a label."
            raise MbtoolError(cause, "Name a folder of new images.")
        chances = sampling.chances_for(answers.probabilities, min(count, len(answers)))
        rows = sampling.draw(answers.probabilities, chances, np.random.default_rng(seed))
        origin = Origin(
            predictor.model.run.name,
            training.examples.counts(),
            len(training.rows_without_label()),
            predictor.options.prior,
            list(map(as_text, queries[:MOST_NAMED])),
            seed,
            datetime.now(UTC).isoformat(timespec="seconds"),
            __version__,
        )
        return cls(
            [answers.images[row].name for row in rows],
            predictor.classes,
            labelled,
            limits._replace(max_error=limits.max_error or USUAL_MAX_ERROR),
            predictor.cutoff,
            origin,
            list(warnings),
            answers.probabilities,
            answers.unknown,
            chances,
            rows,
            predictor.fingerprint,
            digest(answers.contents),
            columns=columns,
            their_labels=their_labels,
            baseline=baseline,
        )

    def difference(self, predictor: Predictor, answers: Answers) -> str | None:
        """What differs from when it was drawn, or None if these are its predictor and images."""
        answers, labelled = _without_labels(predictor, answers)
        counts, prior = predictor.training.examples.counts(), predictor.options.prior
        if counts != self.origin.examples:
            was, now = _in_words(self.origin.examples), _in_words(counts)
            return f"the examples were {was}, and are now {now}"
        if prior != self.origin.prior:
            return f"the prior was '{self.origin.prior}', and is now '{prior}'"
        if len(answers) != len(self.chances):
            return f"it was drawn from {len(self.chances):,} images, and there are {len(answers):,}"
        names = [answers.images[row].name for row in self.rows]
        if (labelled, names) != (self.labelled, self.paths):
            return "images were renamed, replaced or labelled"
        if not self.fingerprint:  # the first format had no digests
            is_same = np.allclose(answers.unknown, self.unknown, rtol=0, atol=SAME_SCORE)
            return None if is_same else "an image or a label is not the same"
        if digest(answers.contents) != self.folder:
            return "an image was replaced"
        if predictor.fingerprint != self.fingerprint:
            return "a label, the run or an option is not the same"
        return None

    def renewed(self, predictor: Predictor, answers: Answers) -> "Sample":
        """The sample with these answers, in which it has found no `difference`.

        An upgrade may have changed the answers a little. That does no harm, since the figures need
        only each image's chance of being drawn, and a predictor that no verdict has shaped.
        """
        baseline, answers = Baseline.of(answers), _without_labels(predictor, answers)[0]
        return replace(
            self,
            baseline=baseline,
            probabilities=answers.probabilities,
            unknown=answers.unknown,
            cutoff=predictor.cutoff,
            fingerprint=predictor.fingerprint,
            folder=digest(answers.contents),
        )

    def extended(self, predictor: Predictor, answers: Answers, count: int) -> "Sample":
        """The sample with up to `count` more images at its end."""
        if difference := self.difference(predictor, answers):
            raise UsageError(
                f"The check is of another classifier or folder: {difference}.",
                "Give what it was drawn with, or draw a new one.",
            )
        size = len(self.rows)
        if (count := min(count, len(self.chances) - size)) < 1:
            raise UsageError("No image can be added to the check.", "Report it as it is.")
        rng, images = (
            np.random.default_rng([self.origin.seed, size]),
            _without_labels(predictor, answers)[0].images,
        )
        more = sampling.draw_more(self.probabilities, self.rows, count, rng)
        return replace(
            self.renewed(predictor, answers),
            paths=[*self.paths, *(images[row].name for row in more)],
            chances=sampling.chances_for(self.probabilities, size + count),
            rows=np.r_[self.rows, more],
            earlier_sizes=(*self.earlier_sizes, size),
        )

    def save(self, path: Path, attached: Mapping[str, bytes] | None = None) -> None:
        """Write the sample, and any files that go with it. docs/formats.md describes the format."""
        with write_hdf5(path) as file:
            fields = dict(vars(self))
            file.create_group("baseline").update(fields.pop("baseline")._asdict())
            for name, value in fields.items():
                file[name] = value if name in ARRAYS else msgspec.json.encode(value)
            for name, content in (attached or {}).items():
                file[f"attached/{name}"] = np.frombuffer(content, np.uint8)

    @classmethod
    def load(cls, path: Path) -> tuple["Sample", dict[str, bytes]]:
        with read_hdf5_content(path, REMEDY) as stored:
            fields = {
                name: stored[name]
                if name in ARRAYS
                else msgspec.json.decode(stored[name], type=kind)
                for name, kind in get_type_hints(cls).items()
                if name != "baseline"
            }
            sample = cls(**fields, baseline=Baseline(**stored.get("baseline", {})))
            return sample, {name: bytes(x) for name, x in stored.get("attached", {}).items()}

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

    def best_look(self, verdicts: Mapping[str, str]) -> Look:
        """The look that accepts most, so that an extension never takes an answer back."""
        whole, looks, spent = self.evidence(verdicts), list[Look](), 0
        for size in (*self.earlier_sizes, len(self.rows)):
            evidence, risk = whole, error_bound.risk_of_look(spent, self.first_risk)
            if not risk:
                break
            if size < len(self.rows):
                weights = sampling.weights_of(sampling.chances_for(self.probabilities, size))
                evidence = whole._replace(weights=weights[self.rows]).where(np.arange(size))
            looks.append(
                Look(
                    evidence, risk, rule := rule_for(evidence, self.cutoff, self.limits, None, risk)
                )
            )
            # A look that was too small to pass, whatever its verdicts, has risked nothing.
            spent += not error_bound.labels_lacking(eligible(evidence, rule), self._max_error, risk)
        return min(reversed(looks), key=lambda each: each.rule.least_confidence)

    def certificate(self, verdicts: Mapping[str, str]) -> Certificate:
        evidence, risk, _ = self.best_look(verdicts)
        return Certificate(self.fingerprint, evidence, self.report(verdicts), risk, self.baseline)

    def report(self, verdicts: Mapping[str, str]) -> CheckReport:
        truths, (evidence, risk, rule) = self._truths(verdicts), self.best_look(verdicts)
        lacking = sorted({*truths, *self.labelled} - {*self.classes})
        names = [*self.classes, *lacking]
        numbers = np.array([names.index(each) for each in truths])
        probabilities = np.pad(self.probabilities, [(0, 0), (0, len(lacking))])
        audit = Audit(probabilities, self.chances, self.rows, numbers)
        accepted = rule.accepts(self.probabilities, self.unknown)
        answers = [self.classes[each] for each in self.probabilities[self.rows].argmax(axis=1)]
        error = audit.error(np.ones(len(accepted), bool))
        per_class = {
            name: ClassAudit(*audit.of_class(number, self.labelled.get(name, 0)))
            for number, name in enumerate(names)
        }
        if len(self.classes) == 1:
            answers, error, per_class = self._as_flags(truths, per_class, rule.cutoff)
        mistakes = map(Mistake, self.paths, truths, answers)
        return CheckReport(
            images=len(self.chances) + sum(self.labelled.values()),
            judged=len(self.paths),
            confidence=CONFIDENCE,
            max_error=self._max_error,
            accepted=int(accepted.sum()),
            accepted_error=audit.error(accepted),
            error=error,
            per_class=per_class,
            warnings=[
                *shortfalls(evidence, rule, self.limits, self.classes, labels=None, risk=risk),
                *self._warnings(sorted({*truths} - {*self.classes, NONE_OF_THESE})),
            ],
            max_miss=self.limits.max_miss,
            threshold=None if math.isinf(rule.least_confidence) else rule.least_confidence,
            mistakes=[each for each in mistakes if each.truth != each.label],
            origin=self.origin,
            source=self._in_source(truths, names, accepted[self.rows], rule.cutoff),
        )

    @property
    def _max_error(self) -> float:
        return self.limits.max_error or USUAL_MAX_ERROR

    def counts_by(self, column: str, verdicts: Mapping[str, str]) -> dict[str, dict[str, Estimate]]:
        """For each value of a column of the folder's table, each class's count."""
        if column not in self.columns:
            known = some_of(list(self.columns)) or "none"
            cause = (
                f"The images that were drawn from have no column '{column}'. They have: {known}."
            )
            raise UsageError(cause, "Draw the check from a table that has it.")
        cells, truths = np.array(self.columns[column], object), self._truths(verdicts)
        if len(values := sorted({*cells})) > MOST_GROUPS:
            cause = f"'{column}' has {len(values):,} values."
            raise UsageError(cause, f"Name a column with at most {MOST_GROUPS}.")
        names = [*self.classes, *sorted({*truths, *self.labelled} - {*self.classes})]
        numbers, size = np.array([names.index(each) for each in truths]), len(self.chances)
        probabilities = np.pad(self.probabilities, [(0, 0), (0, len(names) - len(self.classes))])

        def counts(value: str) -> dict[str, Estimate]:
            is_in, labelled = (
                cells[:size] == value,
                Counter(compress(self.their_labels, cells[size:] == value)),
            )
            rows, judged = np.cumsum(is_in)[self.rows] - 1, is_in[self.rows]
            audit = Audit(probabilities[is_in], self.chances[is_in], rows[judged], numbers[judged])
            return {x: audit.of_class(number, labelled[x])[0] for number, x in enumerate(names)}

        return {value: counts(value) for value in values}

    def _in_source(
        self, verdicts: list[str], names: list[str], accepted: np.ndarray, cutoff: float
    ) -> SourceFigures:
        truths = np.array([names.index(each) for each in verdicts])
        is_called = np.eye(len(names), dtype=bool)[self.probabilities[self.rows].argmax(axis=1)]
        if len(self.classes) == 1:
            is_flagged = is_unknown(self.unknown[self.rows], cutoff)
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
        self, truths: list[str], per_class: dict[str, ClassAudit], cutoff: float
    ) -> tuple[list[str], Estimate, dict[str, ClassAudit]]:
        """The answers, error and classes' figures if unknown is right for any other than one class.

        Another class's recall is then the share of it that is flagged, and its precision is its
        share of the flagged.
        """
        (own,), is_flagged = self.classes, is_unknown(self.unknown, cutoff)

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
        given = {x: class_name(verdicts.get(x) or "") for x in self.paths}
        given = {path: as_meant(name, self.classes) for path, name in given.items()}
        if unjudged := [path for path, name in given.items() if self._is_no_verdict(name)]:
            raise UsageError(
                f"{len(unjudged)} of the {len(self.paths)} images have no label: "
                f"{some_of(unjudged)}.",
                "Label them all, since leaving out the hard ones would flatter the classifier. "
                "For an image of none of its classes, write any new name, such as 'other'.",
            )
        for path, name in given.items():
            if "|" in name and name not in self.classes:
                raise UsageError(f"{path} has the verdict '{name}'.", "Give it one class.")
        return list(given.values())

    def _is_no_verdict(self, name: str) -> bool:
        return name not in self.classes and (not name.strip() or is_marker(name, in_table=True))

    def _warnings(self, lacking: list[str]) -> Iterator[str]:
        yield from self.warnings
        if count := sum(self.labelled.values()):
            yield (
                f"{count:,} of the images already had a label. They are in the classes' counts, "
                "and in no other figure."
            )
        if lacking and len(self.classes) == 1:
            yield f"These count as found if they are flagged: {some_of(lacking)}."
        elif lacking:
            yield f"The classifier lacks these classes, which count as errors: {some_of(lacking)}."
        if lacking:
            yield from look_alikes({*lacking, *self.classes}, "classes")


def _without_labels(predictor: Predictor, answers: Answers) -> tuple[Answers, dict[str, int]]:
    """The answers for the images that have no label, and the others' number by label."""
    names = _labels_by_content(predictor)
    labelled = Counter(names[content] for content in answers.contents if content in names)
    new = [row for row, content in enumerate(answers.contents) if content not in names]
    return answers.take(new), dict(labelled)


def _labels_by_content(predictor: Predictor) -> dict[str, str]:
    examples = predictor.training.examples
    rows = (*examples.taught, *examples.outsiders)
    labels = {examples.pool.contents[row]: examples.labels[row] for row in rows}
    return {content: x.name or NONE_OF_THESE for content, x in labels.items() if not x.is_guess}


def _columns_of(predictor: Predictor, answers: Answers) -> tuple[dict[str, list[str]], list[str]]:
    names = _labels_by_content(predictor)
    rows = sorted(range(len(answers)), key=lambda row: answers.contents[row] in names)
    headers = columns_among(answers.images)
    columns = {x: [answers.images[row].columns.get(x, "") for row in rows] for x in headers}
    return columns, [names[content] for content in answers.contents if content in names]


def _in_words(counts: Mapping[str, int]) -> str:
    return some_of([f"{count:,} of '{name}'" for name, count in counts.items()]) or "none"
