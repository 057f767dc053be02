"""How a classifier does on images whose classes are known."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from mbtool.errors import MbtoolError
from mbtool.inference.answers import Skipped
from mbtool.inference.learned import Learned
from mbtool.inference.listing import SupportSource, listing_of
from mbtool.inference.reader import Read, Reader
from mbtool.inference.score import Acceptance, Bin, ClassScore, Mistake, Score, Strangers
from mbtool.inference.support import NONE_OF_THESE, Example, Support
from mbtool.metrics.calibration import reliability
from mbtool.names import as_text, look_alikes, some_of
from mbtool.uncertainty.decisions import Rule
from mbtool.uncertainty.strangers import is_strange

BINS = 15
MAX_ERRORS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3)


class Answered(NamedTuple):
    """A column for each thing that is known of the images."""

    paths: np.ndarray
    truths: np.ndarray  # as text
    contents: np.ndarray
    fingerprints: np.ndarray
    probabilities: np.ndarray
    in_set: np.ndarray
    unknown: np.ndarray


def score_of(learned: Learned, reader: Reader, labelled: SupportSource) -> Score:
    from mbtool.metrics.intervals import binomial_interval

    def interval(hits: int, count: int) -> tuple[float, float] | None:
        return binomial_interval(int(hits), int(count)) if count else None

    classes, own = learned.support.classes, learned.support.choices.limits
    answered, skipped, warnings = _answered(learned, reader, labelled)
    numbers = {name: number for number, name in enumerate(classes)}
    truths = np.array([numbers.get(name, -1) for name in answered.truths])
    labels, confidence = answered.probabilities.argmax(axis=1), answered.probabilities.max(axis=1)
    correct, rows = labels == truths, np.flatnonzero(truths >= 0)
    confusion = np.zeros((len(classes), len(classes)), int)
    np.add.at(confusion, (truths[rows], labels[rows]), 1)
    per_class = {
        name: ClassScore(
            int(of_class),
            _share(hits, given),
            _share(hits, of_class),
            interval(hits, given),
            interval(hits, of_class),
        )
        for name, hits, of_class, given in zip(
            classes, confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0), strict=True
        )
    }
    recalls = [each.recall for each in per_class.values() if each.recall is not None]
    of_truth = np.maximum(answered.probabilities[rows, truths[rows]], np.finfo("f4").tiny)
    bins = reliability(confidence[rows], correct[rows], BINS)
    rules = {
        error: learned.rule(own._replace(max_error=error))
        for error in sorted({*MAX_ERRORS, own.max_error or MAX_ERRORS[0]})
    }
    wrong = sorted(rows[~correct[rows]], key=lambda row: -confidence[row])
    return Score(
        classes=classes,
        count=len(rows),
        accuracy=_share(correct.sum(), len(rows)),
        accuracy_interval=interval(correct.sum(), len(rows)),
        balanced_accuracy=_share(sum(recalls), len(recalls)),
        nll=_share(-np.log(of_truth).sum(), len(rows)),
        ece=bins.ece if recalls else None,
        coverage=_share(answered.in_set[rows, truths[rows]].sum(), len(rows)),
        confusion=confusion.tolist(),
        per_class=per_class,
        acceptance=[_acceptance(*each, answered, truths) for each in rules.items()],
        strangers=_strangers(
            answered, truths < 0, is_strange(answered.unknown, learned.held_out.strange_above)
        ),
        reliability=[
            Bin(int(count), float(mean), float(accuracy))
            for count, mean, accuracy in zip(
                bins.counts, bins.confidence, bins.accuracy, strict=True
            )
            if count
        ],
        mistakes=[
            Mistake(answered.paths[row], answered.truths[row], classes[labels[row]])
            for row in wrong
        ],
        skipped=skipped,
        warnings=[*warnings, *_warnings(learned, answered, reader.format.drawings)],
    )


def _answered(
    learned: Learned, reader: Reader, labelled: SupportSource
) -> tuple[Answered, list[Skipped], list[str]]:
    parts = []
    with ExitStack() as archives:
        listing = listing_of([labelled], learned.support.classes, archives)
        checked = [each for each in listing.images if each.label is not None and each.guess is None]
        skipped = [
            Skipped(as_text(each.path), "not in a class folder")
            for each in listing.images
            if each.label is None
        ]
        truths = (each.label or NONE_OF_THESE for each in checked)
        named = ((each.path, each.image) for each in checked)
        for batch in reader.batches(named, learned.support.ranges, learned.bank):
            skipped += [each for each in batch if isinstance(each, Skipped)]
            pairs = zip(batch, truths, strict=False)
            if readable := [(each, truth) for each, truth in pairs if isinstance(each, Read)]:
                read, its_truths = zip(*readable, strict=True)
                paths, contents, _, fingerprints, _ = zip(*read, strict=True)
                texts = [np.array(each, object) for each in (paths, its_truths, contents)]
                parts.append([*texts, np.stack(fingerprints), *learned.answers_for(read)])
    warnings = [*listing.warnings, *listing.of_guesses("They are not scored")]
    if not parts:
        reason = f" {skipped[0].path} was skipped: {skipped[0].reason}." if skipped else ""
        raise next(iter(listing.problems), None) or MbtoolError(
            " ".join([f"There is no labelled image to score.{reason}", *warnings]),
            "Give a folder with a subfolder per class, or a CSV file of path,label.",
        )
    answered = Answered(*map(np.concatenate, zip(*parts, strict=True)))
    marks = map(learned.support.mark_of, answered.paths, answered.contents)
    answered.unknown[[mark == "" for mark in marks]] = 1  # the user has said so
    return answered, skipped, warnings


def _acceptance(max_error: float, rule: Rule, answered: Answered, truths: np.ndarray) -> Acceptance:
    accepted = rule.accepts(answered.probabilities, answered.unknown)
    wrong = accepted & (answered.probabilities.argmax(axis=1) != truths)
    worst = max((wrong[truths == each].mean() for each in set(truths) - {-1}), default=None)
    error = _share(wrong.sum(), accepted.sum())
    return Acceptance(
        max_error, float(accepted.mean()), error, None if worst is None else float(worst)
    )


def _strangers(
    answered: Answered, is_stranger: np.ndarray, is_unknown: np.ndarray
) -> Strangers | None:
    if not is_stranger.any():
        return None
    from sklearn.metrics import roc_auc_score

    names, counts = np.unique(answered.truths[is_stranger], return_counts=True)
    return Strangers(
        dict(zip(names.tolist(), counts.tolist(), strict=True)),
        count=int(is_stranger.sum()),
        called_unknown=float(is_unknown[is_stranger].mean()),
        auroc=None if is_stranger.all() else float(roc_auc_score(is_stranger, answered.unknown)),
        others_called_unknown=_share(is_unknown[~is_stranger].sum(), (~is_stranger).sum()),
    )


def _warnings(learned: Learned, answered: Answered, are_drawings: bool) -> Iterator[str]:
    yield from learned.shortfalls(learned.support.choices.limits)
    taught = {example.content for example in learned.support.examples}
    pairs = zip(answered.paths, answered.contents, strict=True)
    if seen := [path for path, content in pairs if content in taught]:
        yield (
            f"{len(seen)} of the images are in the support set, which flatters the scores: "
            f"{some_of(seen)}."
        )
    if repeats := len(answered.contents) - len(set(answered.contents)):
        yield f"{repeats} of the images repeat others, so the interval is too narrow."
    yield from _of_altered_copies(learned.support, answered, are_drawings)
    lacking = sorted(set(answered.truths) - set(learned.support.classes))
    # With one class, strangers are the point of scoring, unless there is nothing else.
    if lacking and not (learned.has_one_class and learned.support.classes[0] in answered.truths):
        yield f"The classifier lacks these classes, which count as strangers: {some_of(lacking)}."
    if lacking:
        yield from look_alikes({*lacking, *learned.support.classes}, "classes")


def _of_altered_copies(support: Support, answered: Answered, are_drawings: bool) -> Iterator[str]:
    taught, none = {example.content for example in support.examples}, np.zeros(0)
    columns = zip(*answered[:4], strict=True)
    new = {x: Example(path, truth, x, none, fingerprint=mark) for path, truth, x, mark in columns}
    scored = [example for content, example in new.items() if content not in taught]
    earlier, later = np.sort(support.copy_pairs(are_drawings, scored)).T - len(support.examples)
    of_examples, of_others = (
        {*later[is_so & (later >= 0)]} for is_so in (earlier < 0, earlier >= 0)
    )
    if paths := sorted(scored[place].path for place in of_examples):
        yield (
            f"{len(paths)} of the images are altered copies of support images, which flatters the "
            f"scores: {some_of(paths)}."
        )
    if paths := sorted(scored[place].path for place in of_others - of_examples):
        yield (
            f"{len(paths)} of the images are altered copies of others, so the interval is too "
            f"narrow: {some_of(paths)}."
        )


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
