"""What a classifier of several classes and a detector have in common."""

import copy
import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from mbtool.episode import Array
from mbtool.errors import UsageError
from mbtool.head.answering import CHUNK
from mbtool.head.layered import LayeredHead
from mbtool.head.outsiders import Outsiders
from mbtool.images.reference import ImageRef
from mbtool.inference.answers import Answers, Outcome, Prediction, SupportReport
from mbtool.inference.certificate import Certificate
from mbtool.inference.drift import looks_of
from mbtool.inference.embedder import BATCH, Embedder
from mbtool.inference.groups import group_of, in_lots
from mbtool.inference.options import Options, shortfalls
from mbtool.inference.pool import Pool
from mbtool.inference.training_set import TrainingSet
from mbtool.names import as_text
from mbtool.uncertainty.decisions import DECISIONS, Limits, Rule, rule_for
from mbtool.uncertainty.error_bound import RISK
from mbtool.uncertainty.evidence import NO_CLASS, Evidence
from mbtool.uncertainty.strangers import FALSE_ALARMS, is_unknown

if TYPE_CHECKING:
    from mbtool.inference.model import Model


class Outputs(NamedTuple):
    probabilities: Array  # [images, ways]
    in_set: Array  # [images, ways]
    unknown: Array  # [images]


class Predictor(ABC):
    """A head that has learned one training set. It never changes, so threads may share it.

    It is a `FittedClassifier`, or with one class a `Detector`. Get one from `Model.fit`, or as a
    classifier's `predictor`.

    Attributes:
        training: What it has learned from.
        options: What was asked of it.
        embedder: It makes the pools that this answers for.
        cutoff: The anomaly score above which an image is unknown.
        fingerprint: A digest of all that decides its probabilities and anomaly scores.
        certificate: What a check has proved of this very predictor, or None.

    Examples:
        >>> predictor = classifier.predictor
        >>> answers = predictor.answer(predictor.embedder.embed(["new_images/"]).pool)
        >>> predictor.decisions(answers, Options(max_error=0.01).limits).tolist()[0]
        'review'
    """

    DECISIONS: tuple[str | None, ...] = DECISIONS  # by the numbers that an export gives

    def __init__(
        self,
        model: "Model",
        training: TrainingSet,
        options: Options,
        embedder: Embedder,
    ) -> None:
        self.model, self.training, self.options = model, training, options
        self.embedder, self.classes = embedder, training.classes
        self.cutoff = self.cutoff_for(options.false_alarms or FALSE_ALARMS)
        self.fingerprint = model.fingerprint_of(training, options)
        self.certificate: Certificate | None = None
        self._rules: dict[Limits, Rule] = {}
        self._own_evidence: Evidence | None = None
        self._outsiders = None
        # Most tiles of a marked image are ordinary, so they must not teach.
        is_taught = (
            training.examples.outsiders and training.examples.taught and not embedder.framing.tile
        )
        if is_taught and isinstance(model.head, LayeredHead):
            examples = training.examples.on(embedder.adopt(training.examples.pool))
            marked = examples.pool.features[examples.outsiders]
            self._usual_cutoff = self.cutoff_for(FALSE_ALARMS)  # no score may depend on the dial
            self._outsiders = Outsiders(model.head, examples.as_arrays(), marked)

    @abstractmethod
    def cutoff_for(self, false_alarms: float) -> float:
        """The anomaly score that about this share of the classes' own images exceeds."""

    @abstractmethod
    def report(self) -> SupportReport:
        """What cross-validation says of the examples."""

    @abstractmethod
    def left_out_answers(self) -> dict[str, np.ndarray]:
        """The probabilities of each example that can be judged without its own help, by content."""

    @abstractmethod
    def _plain_outputs(self, features: Array, unusual: Array | None, ops: ModuleType) -> Outputs:
        """The outputs, with nothing learned from the images that are none of the classes."""

    @abstractmethod
    def _evidence_of_examples(self) -> Evidence:
        """The left-out answers of the examples that may be taken for a random sample."""

    def with_certificate(self, certificate: Certificate | None) -> Self:
        """A copy that decides by this certificate, if that is its own, and otherwise by none."""
        other = copy.copy(self)
        applies = certificate and certificate.fingerprint == self.fingerprint
        other.certificate, other._rules = certificate if applies else None, {}
        return other

    def with_options(self, training: TrainingSet, options: Options) -> Self:
        """A copy for a training set of the same fingerprint, with other limits or false alarms."""
        other = copy.copy(self)
        other.training, other.options, other._rules = training, options, {}
        other.cutoff = self.cutoff_for(options.false_alarms or FALSE_ALARMS)
        return other

    def answer(self, pool: Pool) -> Answers:
        """Answer for each image of a pool, which must not be empty."""
        lots = map(self.embedder.adopt, pool.lots(CHUNK))
        parts = zip(*(self.outputs(each.features, each.unusual, np) for each in lots), strict=True)
        probabilities, in_set, unknown = map(np.concatenate, parts)
        is_marked = np.zeros(len(pool), bool)
        if (examples := self.training.examples).outsiders:
            labels = map(examples.label_of, pool.images, pool.contents)
            is_marked[:] = [bool(label and not label.name) for label in labels]
        in_set[is_marked] = True
        looks = np.concatenate(
            [looks_of(self.embedder.encoder_features(x)) for x in pool.lots(CHUNK)]
        )
        return Answers(pool.images, pool.contents, probabilities, in_set, unknown, is_marked, looks)

    def lots_of(self, images: Iterable[ImageRef]) -> Iterator[tuple[list[int], list[ImageRef]]]:
        """The images with their positions, in lots that are embedded and answered together."""
        if column := self.options.group:
            listed = list(images)
            if listed and not any(group_of(each, column) for each in listed):
                raise UsageError(
                    f"This classifier answers for groups, and no image has a '{column}'.",
                    "Give the images as a table with that column, or leave out --group.",
                )
            for lot in in_lots(listed, column, BATCH):
                yield lot, [listed[position] for position in lot]
            return
        remaining = enumerate(images)
        while pairs := list(itertools.islice(remaining, BATCH)):
            yield [position for position, _ in pairs], [image for _, image in pairs]

    def outputs(self, features: Array, unusual: Array | None, ops: ModuleType) -> Outputs:
        """The arithmetic of `answer`. `ops` is NumPy, or `keras.ops` within a graph."""
        probabilities, in_set, unknown = self._plain_outputs(features, unusual, ops)
        if self._outsiders:
            unknown = self._outsiders.raised(unknown, features, self._usual_cutoff, ops)
        # The sets' thresholds were found on images that belong, so they say nothing of a stranger.
        return Outputs(probabilities, in_set | is_unknown(unknown, self.cutoff)[:, None], unknown)

    def decisions(self, answers: Answers, limits: Limits | None = None) -> np.ndarray:
        """Each answer's decision, within these limits or else its own."""
        decided = self.rule(limits).decisions(answers.probabilities, answers.unknown)
        return np.where(answers.is_marked, "unknown", decided)

    def predictions(
        self, answers: Answers, limits: Limits | None = None, pool: Pool | None = None
    ) -> Iterator[Prediction]:
        """The answers one by one. Given their pool, they also say where each image is unusual."""
        ranks = np.argsort(-answers.probabilities, kind="stable")
        arrays = (answers.probabilities, ranks, answers.in_set, answers.unknown)
        columns = zip(
            *(each.tolist() for each in (*arrays, self.decisions(answers, limits))), strict=True
        )
        maps = pool.maps() if pool else None
        for row, (probabilities, ranked, in_set, unknown, decision) in enumerate(columns):
            yield Prediction(
                as_text(answers.images[row].path),
                self.classes[ranked[0]],
                dict(zip(self.classes, probabilities, strict=True)),
                [self.classes[each] for each in ranked if in_set[each]],
                unknown,
                decision,
                answers.contents[row],
                unusual=None if maps is None else maps[row],
                box=answers.images[row].box,
                columns=answers.images[row].columns,
                looks=answers.looks[row],
            )

    def outcomes(
        self,
        answers: Answers,
        limits: Limits | None = None,
        pool: Pool | None = None,
        images: Sequence[ImageRef] = (),
    ) -> Iterator[Outcome]:
        """The answers as `Classifier.predict` gives them. A detector finds regions in `images`."""
        return self.predictions(answers, limits, pool)

    def warnings_for(self, pool: Pool) -> Iterator[str]:
        """Why what it promises may not hold for these images."""
        yield from ()

    @property
    def evidence(self) -> Evidence:
        """What the limits rest on: a check's verdicts, or else the examples' left-out answers."""
        if self.certificate:
            return self.certificate.verdicts
        if self._own_evidence is None:
            parts = [self._evidence_of_examples(), *self._evidence_of_outsiders()]
            self._own_evidence = Evidence(*map(np.concatenate, zip(*parts, strict=True)))
        return self._own_evidence

    def rule(self, limits: Limits | None = None) -> Rule:
        if (limits := limits or self.options.limits) not in self._rules:
            self._rules[limits] = rule_for(
                self.evidence, self.cutoff, limits, self._shares(), self._risk
            )
        return self._rules[limits]

    def shortfalls(self, limits: Limits | None = None) -> list[str]:
        """Why answers cannot be accepted within these limits or its own, and what would help."""
        examples, limits = self.training.examples, limits or self.options.limits
        labels = sum(not examples.labels[row].is_guess for row in examples.taught)
        basis = None if self.certificate else labels
        rule, shares = self.rule(limits), self._shares()
        return list(
            shortfalls(self.evidence, rule, limits, self.classes, basis, shares, self._risk)
        )

    @property
    def _risk(self) -> float:
        return self.certificate.risk if self.certificate else RISK

    def _shares(self) -> np.ndarray | None:
        """The classes' shares in the folder, or None if the evidence is a sample of that folder."""
        return None

    def _evidence_of_outsiders(self) -> Iterator[Evidence]:
        """Those that were drawn at random, answered without what they have taught."""
        examples = self.training.examples
        if rows := [row for row in examples.outsiders if examples.labels[row].origin == "random"]:
            pool = self.embedder.adopt(examples.pool.take(rows))
            probabilities, _, unknown = self._plain_outputs(pool.features, pool.unusual, np)
            weights = np.array([examples.labels[row].weight for row in rows])
            yield Evidence(probabilities, unknown, np.full(len(rows), NO_CLASS), weights)
