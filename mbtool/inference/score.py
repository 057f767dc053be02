"""What `score` says of a classifier. The field names are keys of its JSON output."""

from dataclasses import dataclass

from mbtool.inference.answers import Skipped


@dataclass(frozen=True)
class ClassScore:
    count: int
    precision: float | None  # None if no image was given this class
    recall: float | None  # None if no image is of it
    precision_interval: tuple[float, float] | None
    recall_interval: tuple[float, float] | None


@dataclass(frozen=True)
class Mistake:
    path: str
    truth: str
    label: str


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
    reliability: list[Bin]
    mistakes: list[Mistake]
    skipped: list[Skipped]
    warnings: list[str]
