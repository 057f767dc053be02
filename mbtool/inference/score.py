"""How a classifier does on images whose classes are known. The JSON output has the same keys."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress

import numpy as np

from mbtool.errors import MbtoolError
from mbtool.images.intake import STRAY
from mbtool.images.reference import NONE_OF_THESE
from mbtool.images.sources import Source, listings_of, warnings_of_guesses
from mbtool.inference import notebook
from mbtool.inference.answers import Answers, Mistake, Skipped
from mbtool.inference.detector import Detector
from mbtool.inference.dial import Dial, Scored
from mbtool.inference.examples import Examples
from mbtool.inference.groups import merged_examples
from mbtool.inference.predictor import Predictor
from mbtool.metrics.calibration import reliability
from mbtool.names import look_alikes, some_of
from mbtool.uncertainty.strangers import is_unknown

BINS = 15
MAX_ERRORS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3)


@dataclass(frozen=True)
class ClassScore:
    count: int
    precision: float | None  # None if no image was given this class
    recall: float | None  # None if no image is of it
    precision_interval: tuple[float, float] | None
    recall_interval: tuple[float, float] | None


@dataclass(frozen=True)
class Acceptance:
    """What `max_error` would do with all the images. An accepted stranger is an error."""

    max_error: float
    accepted_share: float
    error: float | None
    worst_miss: float | None  # the largest share of a class that is accepted as another


@dataclass(frozen=True)
class Strangers:
    classes: dict[str, int]
    count: int
    called_unknown: float  # the share of them
    auroc: float | None  # of `unknown`, for telling them from the other images
    others_called_unknown: float | None  # the share of the images that are of a class


@dataclass(frozen=True)
class Bin:
    count: int
    confidence: float
    accuracy: float


@dataclass(frozen=True)
class Score:
    """A classifier's scores on labelled images. Get one from `Classifier.score`.

    Images of a class that the classifier lacks are strangers. They count only in `strangers` and
    `acceptance`. If all are strangers, the other scores are None.

    Attributes:
        classes: The classifier's classes, in the order of `confusion`.
        count: How many images are of those classes.
        accuracy: The share of them that got the right label.
        accuracy_interval: Its exact 95% interval.
        balanced_accuracy: The mean of the classes' recalls.
        nll: The mean negative log-likelihood of the true class.
        ece: The expected calibration error, with 15 bins.
        coverage: How often the prediction set held the true class.
        confusion: Counts, with a row for each true class and a column for each label.
        per_class: Each class's `count`, `precision` and `recall`, with an exact 95%
            `precision_interval` and `recall_interval`.
        acceptance: For several values of `max_error`, the `accepted_share`, its `error`, and the
            `worst_miss`: the largest share of a class that is accepted as another.
        strangers: Their `classes` and `count`, the share `called_unknown`, the share of the
            `others_called_unknown`, and an `auroc`.
        dial: With one class, the false alarms and the misses on these images, at its `setting`
            and along a `curve`.
        reliability: The bins of confidence that hold any image.
        mistakes: Each one's `path`, `truth` and `label`, the most confident first.
        skipped: The files that could not be read.
        warnings: What may make these scores misleading.

    Examples:
        >>> score = classifier.score("new_images/")
        >>> score.count, score.accuracy, score.confusion[0]
        (6, 1.0, [2, 0, 0])
    """

    classes: list[str]
    count: int
    accuracy: float | None
    accuracy_interval: tuple[float, float] | None
    balanced_accuracy: float | None
    nll: float | None
    ece: float | None
    coverage: float | None
    confusion: list[list[int]]
    per_class: dict[str, ClassScore]
    acceptance: list[Acceptance]
    strangers: Strangers | None
    dial: Dial | None
    reliability: list[Bin]
    mistakes: list[Mistake]
    skipped: list[Skipped]
    warnings: list[str]

    def _repr_html_(self) -> str:
        rows = {x: [y.count, y.recall, y.precision] for x, y in self.per_class.items()}
        title = f"Accuracy on {self.count:,} images: {notebook.written(self.accuracy)}"
        return notebook.of_classes(title, rows, self.warnings, self.mistakes)


def score_of(predictor: Predictor, labelled: Source) -> Score:
    answers, names, skipped, warnings = _answers_for(predictor, labelled)
    classes, own = predictor.classes, predictor.options.limits
    numbers = {name: number for number, name in enumerate(classes)}
    truths = np.array([numbers.get(name, -1) for name in names])
    labels, confidence = answers.probabilities.argmax(axis=1), answers.probabilities.max(axis=1)
    correct, rows = labels == truths, np.flatnonzero(truths >= 0)
    confusion = np.zeros((len(classes), len(classes)), int)
    np.add.at(confusion, (truths[rows], labels[rows]), 1)
    per_class = {name: _of_class(confusion, number) for name, number in numbers.items()}
    recalls = [each.recall for each in per_class.values() if each.recall is not None]
    of_truth = np.maximum(answers.probabilities[rows, truths[rows]], np.finfo("f4").tiny)
    bins = reliability(confidence[rows], correct[rows], BINS)
    filled = (x for x in zip(bins.counts, bins.confidence, bins.accuracy, strict=True) if x[0])
    max_errors = sorted({*MAX_ERRORS, own.max_error or MAX_ERRORS[0]})
    wrong = sorted(rows[~correct[rows]], key=lambda row: -confidence[row])
    return Score(
        classes=classes,
        count=len(rows),
        accuracy=_share(correct.sum(), len(rows)),
        accuracy_interval=_interval(correct.sum(), len(rows)),
        balanced_accuracy=_share(sum(recalls), len(recalls)),
        nll=_share(-np.log(of_truth).sum(), len(rows)),
        ece=bins.ece if recalls else None,
        coverage=_share(answers.in_set[rows, truths[rows]].sum(), len(rows)),
        confusion=confusion.tolist(),
        per_class=per_class,
        acceptance=[_acceptance(predictor, each, answers, truths) for each in max_errors],
        strangers=_strangers(answers, names, truths < 0, predictor.rule().cutoff),
        dial=_dial(predictor, answers, truths < 0),
        reliability=[Bin(int(count), float(mean), float(right)) for count, mean, right in filled],
        mistakes=[Mistake(answers.images[x].name, names[x], classes[labels[x]]) for x in wrong],
        skipped=skipped,
        warnings=[*warnings, *predictor.shortfalls(), *_warnings(predictor, answers, names)],
    )


def _answers_for(
    predictor: Predictor, labelled: Source
) -> tuple[Answers, list[str], list[Skipped], list[str]]:
    """The answers with their truths, the files that were skipped, and the source's warnings."""
    with listings_of([labelled], predictor.classes) as (listing,):
        checked = [each for each in listing.labels if not each.is_guess]
        skipped, parts = [Skipped(each.name, STRAY) for each in listing.strays], []
        truths = list[str]()
        for positions, lot in predictor.lots_of(each.image for each in checked):
            batch = predictor.embedder.embed(lot)
            skipped += batch.skipped.values()
            found = Examples(batch.pool, batch.readable(checked[each] for each in positions))
            if column := predictor.options.group:
                found = merged_examples(found, column)
            truths += [each.name or NONE_OF_THESE for each in found.labels]
            parts += [predictor.answer(found.pool)] if found.pool else []
    warnings = [*listing.warnings, *warnings_of_guesses([listing], "They are not scored")]
    if not parts:
        reason = "".join(f" {x.path} was skipped: {x.reason}." for x in skipped[:1])
        raise listing.problem or MbtoolError(
            " ".join([f"There is no labelled image to score.{reason}", *warnings]),
            "Give a folder with a subfolder per class, or a CSV file of path,label.",
        )
    return Answers.joined(parts), truths, skipped, warnings


def _of_class(confusion: np.ndarray, number: int) -> ClassScore:
    hits, count, given = (
        confusion[number, number],
        confusion[number].sum(),
        confusion[:, number].sum(),
    )
    shares = _share(hits, given), _share(hits, count)
    return ClassScore(int(count), *shares, _interval(hits, given), _interval(hits, count))


def _acceptance(
    predictor: Predictor, max_error: float, answers: Answers, truths: np.ndarray
) -> Acceptance:
    limits = predictor.options.limits._replace(max_error=max_error)
    accepted = predictor.decisions(answers, limits) == "accept"
    wrong = accepted & (answers.probabilities.argmax(axis=1) != truths)
    worst = max((float(wrong[truths == each].mean()) for each in {*truths} - {-1}), default=None)
    return Acceptance(max_error, float(accepted.mean()), _share(wrong.sum(), accepted.sum()), worst)


def _strangers(
    answers: Answers, names: list[str], is_stranger: np.ndarray, cutoff: float
) -> Strangers | None:
    if not is_stranger.any():
        return None
    from sklearn.metrics import roc_auc_score

    scores = np.where(answers.is_marked, 1, answers.unknown)  # the user has said so
    is_flagged, counts = is_unknown(scores, cutoff), Counter(compress(names, is_stranger))
    return Strangers(
        dict(sorted(counts.items())),
        count=counts.total(),
        called_unknown=float(is_flagged[is_stranger].mean()),
        auroc=None if is_stranger.all() else float(roc_auc_score(is_stranger, scores)),
        others_called_unknown=_share(is_flagged[~is_stranger].sum(), (~is_stranger).sum()),
    )


def _dial(predictor: Predictor, answers: Answers, is_defect: np.ndarray) -> Dial | None:
    if not isinstance(predictor, Detector):
        return None
    scores, own = np.where(answers.is_marked, 1, answers.unknown), predictor.dial()
    good, defects = (Scored(scores[x], np.ones(x.sum())) for x in (~is_defect, is_defect))
    return Dial.of(
        own.setting.aim, own.setting.cutoff, (x.cutoff for x in own.curve), good, defects
    )


def _warnings(predictor: Predictor, answers: Answers, truths: list[str]) -> Iterator[str]:
    examples, classes = predictor.training.examples, predictor.classes
    taught = {examples.pool.contents[row] for row in examples.taught}
    pairs = zip(answers.images, answers.contents, strict=True)
    if seen := [image.name for image, content in pairs if content in taught]:
        yield (
            f"{len(seen)} of the images are in the support set, which flatters the scores: "
            f"{some_of(seen)}."
        )
    if repeats := len(answers) - len(set(answers.contents)):
        yield f"{repeats} of the images repeat others, so the interval is too narrow."
    lacking = sorted({*truths} - {*classes})
    # For a detector, strangers are the point of scoring, unless there is nothing else.
    if lacking and not (isinstance(predictor, Detector) and classes[0] in truths):
        yield f"The classifier lacks these classes, which count as strangers: {some_of(lacking)}."
    if lacking:
        yield from look_alikes({*lacking, *classes}, "classes")


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _interval(hits: int, count: int) -> tuple[float, float] | None:
    from mbtool.metrics.intervals import binomial_interval  # SciPy's statistics are slow to load

    return binomial_interval(int(hits), int(count)) if count else None
