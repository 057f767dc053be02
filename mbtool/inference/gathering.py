"""Reading labelled images into a support set. Later labels correct earlier ones; guesses do not."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from mbtool.errors import MbtoolError, UsageError
from mbtool.images.decoding import survey, survey_further
from mbtool.images.intake import Intake
from mbtool.images.value_ranges import ValueRanges
from mbtool.inference.answers import Skipped
from mbtool.inference.listing import Listed, Listing, SupportSource, listing_of
from mbtool.inference.reader import BATCH, Named, Read, Reader
from mbtool.inference.support import NONE_OF_THESE, Example, FileLabel, Support, example_of
from mbtool.inference.unlabelled import sample_of
from mbtool.names import as_text, some_of

MOST_CLASSES, MOST_IMAGES = 1000, 100_000
ENOUGH_WITH_GUESSES = 5  # images, in a class that only guesses give


def gather(
    sources: Sequence[SupportSource], earlier: Support, reader: Reader, may_be_empty: bool = False
) -> Support:
    """Read the sources into one support set, merged by class name with the earlier examples."""
    ranges = ValueRanges(earlier.ranges.given)
    with ExitStack() as archives:
        listing = listing_of(sources, earlier.classes, archives)
        listed = listing.images
        classes = {each.label for each in listed if each.label}
        _check_size(classes | set(earlier.classes), len(listed) + len(earlier.examples))
        checked = [each for each in listed if each.guess is None]
        stand_ins = _stand_ins(listed, earlier)
        survey((each.image for each in checked + stand_ins if each.label is not None), ranges)
        ranges.shared |= earlier.ranges.shared  # keep the ranges that earlier examples had
        merger = _Merger(earlier, reader, ranges)
        for _, of_source in itertools.groupby(checked, lambda each: each.source):
            merger.correct(list(of_source))
        merger.fill_in(stand_ins)
    ranges.is_settled = not reader.format.drawings  # whose brightness is evened out anyway
    intake = Intake(reader.format, ranges)
    examples = [each for each in merger.examples if each.label and intake.admit(*each[:3])]
    # If all but one class are lost, that is no sign that the user wants a single class.
    if not may_be_empty and len(intake.counts) < min(max(len(classes), 1), 2):
        raise next(iter(listing.problems), _too_few(intake, merger.skipped, listing.warnings))
    guessed = Counter(each.label for each in listed if each.label and each.guess is not None)
    used = Counter(each.label for each in merger.stood_in)
    warnings = [*intake.warnings(), *listing.warnings, *_of_changes(merger, listing)]
    emptied = sorted(classes - set(intake.counts))
    warnings += [f"The class '{name}' has no readable image, and is left out." for name in emptied]
    labelled = {each.content for each in examples}
    if both := [x.path for x in merger.examples if not x.label and x.content in labelled]:
        warnings.append(
            f"These are marked as none of the classes, but a copy has a label: {some_of(both)}."
        )
    outsiders = {x.content: x for x in merger.examples if not x.label and x.content not in labelled}
    support = Support(
        examples,
        ranges,
        merger.skipped,
        warnings,
        guessed - used,
        outsiders=list(outsiders.values()),
        marks=_marks_of(merger.examples, earlier),
        choices=earlier.choices,
        bank=earlier.bank,
    )
    if sources:
        return support.learning_from(earlier.unlabelled)
    kept = ("closest", "unlabelled", "lesson", "verdicts", "check_report")
    return replace(support, **{name: getattr(earlier, name) for name in kept})


def with_unlabelled(
    support: Support,
    images: Iterable[Named],
    reader: Reader,
    failure: str = "None of the unlabelled images could be read.",
) -> Support:
    """The support set, with a sample of these images in place of any earlier unlabelled ones."""
    sample = sample_of(images)
    survey_named(sample, support.ranges)
    read = list(itertools.chain(*reader.batches(sample, support.ranges)))
    if not (readable := [each for each in read if isinstance(each, Read)]):
        raise MbtoolError(failure, "Check the paths.")
    return support.with_bank_from(readable, reader.patch_width).learning_from(readable)


def survey_named(images: Iterable[Named], ranges: ValueRanges) -> None:
    """Let these images set the value range of each bit depth that no example has."""
    survey_further((Path(x) if isinstance(x, str) else x for _, x in images), ranges)


def without(support: Support, unwanted: set[int]) -> Support:
    """The support set without the examples at those places."""
    kept = [each for place, each in enumerate(support.examples) if place not in unwanted]
    gone = {support.examples[place].content for place in unwanted}
    marks = [each for each in support.marks if each.content not in gone]
    return replace(
        support, examples=kept, marks=marks, skipped=[], warnings=[], lesson=None, verdicts=None
    )


def _marks_of(examples: list[Example], earlier: Support) -> list[FileLabel]:
    """The examples' own, after the earlier ones that they do not overrule, such as of copies."""
    own = [FileLabel(*each[:3]) for each in examples if not each.is_guess]
    contents, pairs = {x.content for x in own}, {(x.content, x.label) for x in own}
    kept = [x for x in earlier.marks if x.content not in contents or (x.content, x.label) in pairs]
    return list(dict.fromkeys(kept + own))


class _Merger:
    def __init__(self, earlier: Support, reader: Reader, ranges: ValueRanges) -> None:
        self.examples, self.reader, self.ranges = (
            [*earlier.examples, *earlier.outsiders],
            reader,
            ranges,
        )
        self.skipped: list[Skipped] = []
        self.relabelled: list[str] = []
        self.stood_in: list[Example] = []

    def correct(self, of_one_source: list[Listed]) -> None:
        new = list(self._read(of_one_source))
        pairs, latest = {(x.content, x.label) for x in new}, {x.content: x for x in new}
        kept = []
        for old in self.examples:
            is_overruled = old.content in latest and (old.content, old.label) not in pairs
            if is_overruled and not old.is_guess:
                now = latest[old.content]
                before, after = (each.label or NONE_OF_THESE for each in (old, now))
                self.relabelled.append(f"{now.path} from '{before}' to '{after}'")
            if not (is_overruled or (old.is_guess and old.content in latest)):
                kept.append(old)
        self.examples = kept + new

    def fill_in(self, guesses: list[Listed]) -> None:
        taken = {example.content for example in self.examples}
        for example in self._read(guesses):
            if example.content not in taken:
                taken.add(example.content)
                self.stood_in.append(example._replace(is_guess=True))
        self.examples += self.stood_in

    def _read(self, listed: list[Listed]) -> Iterator[Example]:
        intake = Intake(self.reader.format, self.ranges)
        images = intake.decoded(each[:3] for each in listed)
        weights = {as_text(each.path): each.weight for each in listed}
        while batch := list(itertools.islice(images, BATCH)):
            paths, labels, _, pixels = zip(*batch, strict=True)
            for read, label in zip(self.reader.encoded(paths, pixels), labels, strict=True):
                yield example_of(read, label, weights[read.path])
        self.skipped += [Skipped(*each) for each in intake.skipped]


def _stand_ins(listed: list[Listed], earlier: Support) -> list[Listed]:
    """The surest guesses, for classes that would otherwise have only corrections, or nothing."""
    guesses = [each for each in listed if each.guess is not None]
    of_predictions = {each.source for each in guesses}
    taught = {each.label for each in listed if each.source not in of_predictions}
    counts = Counter(each.label for each in listed if each.guess is None)
    chosen = []
    for each in sorted(guesses, key=lambda each: (-(each.guess or 0), each.path)):
        is_taught = each.label in taught or each.label in earlier.classes
        if not is_taught and counts[each.label] < ENOUGH_WITH_GUESSES:
            counts[each.label] += 1
            chosen.append(each)
    return chosen


def _of_changes(merger: _Merger, listing: Listing) -> Iterator[str]:
    if merger.relabelled:
        yield f"Later labels replace earlier ones: {some_of(merger.relabelled)}."
    fate = "They are left out"
    if merger.stood_in:
        fate = (
            f"{len(merger.stood_in)} of the surest stand in for classes with too few other "
            "images, the rest are left out, and none counts as evidence"
        )
    yield from listing.of_guesses(fate)


def _too_few(intake: Intake, skipped: list[Skipped], warnings: list[str]) -> MbtoolError:
    problem = f"; {skipped[0].path} was skipped: {skipped[0].reason}" if skipped else ""
    cause = f"The support set has readable images of {len(intake.counts)} classes{problem}."
    return MbtoolError(
        " ".join([cause, *warnings]),
        "Give a folder with a subfolder per class, a folder of one class, or a CSV of path,label.",
    )


def _check_size(classes: set[str], files: int) -> None:
    if len(classes) > MOST_CLASSES or files > MOST_IMAGES:
        raise UsageError(
            f"The support set has {len(classes):,} classes and {files:,} files.",
            f"Give at most {MOST_CLASSES:,} classes and {MOST_IMAGES:,} files.",
        )
