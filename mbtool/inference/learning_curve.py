"""How a run does on one labelled folder, from so many examples of each class."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np

from mbtool.errors import UsageError
from mbtool.heuristics.folds import deal_into_folds
from mbtool.inference.examples import Examples
from mbtool.inference.options import Options
from mbtool.inference.training_set import TrainingSet
from mbtool.process.progress import track

if TYPE_CHECKING:
    from mbtool.inference.model import Model

DRAWS, FOLDS, MOST_QUERIES = 20, 5, 300
BASELINE, STRENGTHS = "logistic regression", (1.0, 10.0, 100.0)

Shots = int | Literal["all"]


@dataclass(frozen=True)
class Point:
    method: str  # "mbtool", or the baseline on the same features
    shots: Shots
    examples: float  # of all classes, on average
    draws: int
    accuracy: float
    accuracy_ci95: float
    macro_f1: float
    macro_f1_ci95: float


@dataclass(frozen=True)
class LearningCurve:
    """A run's scores on all the classes of one folder. Get one from `Model.learning_curve`.

    Attributes:
        run: The run's name.
        classes: The folder's classes.
        images: How many different images it has.
        points: Each has its `method` and `shots`, the mean `accuracy` and `macro_f1`, and half of
            their 95% intervals over the `draws`.
        warnings: What may make the scores misleading.

    Examples:
        >>> curve = load("builtin:characters").learning_curve("examples_by_class/", [1])
        >>> [point.method for point in curve.points]
        ['mbtool', 'logistic regression']
    """

    run: str
    classes: list[str]
    images: int
    points: list[Point]
    warnings: list[str]

    @classmethod
    def of(
        cls, model: "Model", whole: TrainingSet, shots: Sequence[Shots], options: Options
    ) -> "LearningCurve":
        if any(each != "all" and each < 1 for each in shots):
            raise UsageError("A class needs an example.", "Give shots such as 1,5,10,all.")
        rows = [x for x in sorted(whole.examples.taught) if not whole.examples.labels[x].is_guess]
        examples, warnings = whole.examples.take(rows), list(whole.notes.warnings)
        labels = np.searchsorted(examples.classes, [each.name for each in examples.labels])
        if len(sizes := np.bincount(labels)) < 2 or sizes.min() < 2:
            cause = "Every class needs two images or more, and there must be two classes."
            raise UsageError(cause, "Add images, or leave out the smallest classes.")
        if (most := max((x for x in shots if x != "all"), default=0)) >= sizes.min():
            warnings.append(f"A class with {most} images or fewer gives all but one as examples.")
        splits = [(count, *each) for count in shots for each in _splits(labels, count)]
        found = [
            (count, len(support), _scores(model, whole, examples, support, queries, options))
            for count, support, queries in track(splits, len(splits), "Scoring")
        ]
        points = [
            _point(method, count, [(size, x[number]) for own, size, x in found if own == count])
            for number, method in enumerate(("mbtool", BASELINE))
            for count in shots
        ]
        return cls(model.run.name, examples.classes, len(rows), points, warnings)


def _splits(labels: np.ndarray, shots: Shots) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The rows of the examples and the queries. Every run gets the same ones."""
    if shots == "all":
        folds = deal_into_folds(labels, FOLDS, np)
        yield from (
            (np.flatnonzero(folds != x), np.flatnonzero(folds == x)) for x in np.unique(folds)
        )
        return
    for rng in map(np.random.default_rng, range(DRAWS)):
        order = rng.permutation(len(labels))
        most = np.minimum(shots, np.bincount(labels) - 1)[labels[order]]
        is_example = deal_into_folds(labels[order], len(labels), np) < most
        yield order[is_example], order[~is_example][: max(MOST_QUERIES, 10 * (labels.max() + 1))]


def _scores(
    model: "Model",
    whole: TrainingSet,
    examples: Examples,
    support: np.ndarray,
    queries: np.ndarray,
    options: Options,
) -> list[tuple[float, float]]:
    """The accuracy and macro-F1 of the run, and of the baseline."""
    from sklearn.metrics import f1_score

    predictor = model.fit(replace(whole, examples=examples.take(support)), options)
    asked, taught = (
        predictor.embedder.adopt(examples.pool.take(queries)),
        predictor.training.examples,
    )
    truths = np.searchsorted(examples.classes, [examples.labels[row].name for row in queries])
    guesses = (
        predictor.answer(asked).probabilities.argmax(axis=1),
        _by_regression(taught.pool.features[taught.taught], taught.numbers, asked.features),
    )
    return [
        (np.mean(x == truths), f1_score(truths, x, labels=np.unique(truths), average="macro"))
        for x in guesses
    ]


def _by_regression(support: np.ndarray, labels: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """On centred features of unit length. Cross-validation picks its strength, where it can."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_score

    centred = (x.reshape(len(x), -1) - support.mean(axis=0).ravel() for x in (support, queries))
    support, queries = (x / (np.linalg.norm(x, axis=1, keepdims=True) + 1e-9) for x in centred)
    if len(support) < support.shape[1]:  # the same fit, in the examples' own span
        basis = np.linalg.qr(support.T)[0]
        support, queries = support @ basis, queries @ basis
    rivals = [LogisticRegression(C=each, max_iter=300) for each in STRENGTHS]
    if (folds := min(np.bincount(labels).min(), 3)) > 1:
        rivals.sort(key=lambda each: cross_val_score(each, support, labels, cv=folds).mean())
    return np.asarray(rivals[-1].fit(support, labels).predict(queries))


def _point(method: str, shots: Shots, draws: list[tuple[int, tuple[float, float]]]) -> Point:
    from scipy.special import stdtrit

    sizes, scores = map(np.array, zip(*draws, strict=True))
    halves = stdtrit(len(draws) - 1, 0.975) * scores.std(axis=0, ddof=1) / np.sqrt(len(draws))
    figures = np.column_stack([scores.mean(axis=0), halves]).ravel().tolist()
    return Point(method, shots, float(sizes.mean()), len(draws), *figures)
