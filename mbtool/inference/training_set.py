"""All that a classifier learns from, and how a user's sources are read into it."""

import hashlib
import heapq
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from mbtool.encoders.bank import BANK_IMAGES, Bank, Origin
from mbtool.errors import MbtoolError, UsageError
from mbtool.head.names import NameScores
from mbtool.images.decoding import survey, surveyed_further
from mbtool.images.folders import Listing
from mbtool.images.intake import STRAY, Intake
from mbtool.images.reference import NONE_OF_THESE, ImageRef, Label
from mbtool.images.sources import Source, listings_of, warnings_of_guesses
from mbtool.images.value_ranges import ValueRanges
from mbtool.inference import groups
from mbtool.inference.answers import Skipped
from mbtool.inference.class_names import ClassNames, GivenNames
from mbtool.inference.embedder import Embedder
from mbtool.inference.examples import Examples
from mbtool.inference.pool import Pool
from mbtool.io.files import digest
from mbtool.names import as_text, some_of

MOST_CLASSES, MOST_IMAGES = 1000, 100_000
MOST_UNLABELLED, MOST_TILED = 512, 8  # images, and those that are cut into tiles
FEWEST_FOR_NAMES = 20  # unlabelled images, to show how near each name is to any image
ENOUGH_WITH_GUESSES = 5  # images, in a class that only guesses give


@dataclass(frozen=True)
class Notes:
    """What was amiss with the sources. It changes no answer."""

    skipped: list[Skipped] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    unused_guesses: Counter[str] = field(default_factory=Counter)  # by class


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Examples and unlabelled images, with the embedder that made their features.

    Get one from `Model.training_set`. It never changes.

    Examples:
        >>> load("builtin:characters").training_set("examples_by_class/").examples.counts()
        {'arc': 8, 'hook': 5, 'zigzag': 2}
    """

    embedder: Embedder
    examples: Examples = field(default_factory=Examples)
    unlabelled: Pool = field(default_factory=Pool)  # a sample of the folder
    notes: Notes = field(default_factory=Notes)
    names: ClassNames = field(default_factory=ClassNames)

    @property
    def classes(self) -> list[str]:
        """Those that have an example or a name, sorted."""
        return sorted({*self.examples.classes, *self.names.vectors})

    @property
    def fingerprint(self) -> str:
        """A digest of all in it that can change an answer."""
        unlabelled = [self.unlabelled.contents[row] for row in self.rows_without_label()]
        return digest(
            self.embedder.identity, self.examples.fingerprint, unlabelled, *self.names.fingerprint
        )

    def rows_without_label(self) -> list[int]:
        """The rows of `unlabelled` that teach: one for each image that is no example."""
        rows = {content: row for row, content in enumerate(self.unlabelled.contents)}
        return [rows[content] for content in sorted(rows) if content not in self.examples]

    def with_labels(self, sources: Sequence[Source], may_be_empty: bool = False) -> "TrainingSet":
        """A copy that also has these sources' labels, merged by class name.

        A later label replaces an earlier one, and a guess never does.
        """
        with listings_of(sources, self.classes) as listings:
            reading = _Reading(self, listings)
        notes = reading.notes(may_be_empty)
        if not sources:
            return replace(self, notes=notes)
        ranges = replace(reading.embedder.ranges, is_settled=self.embedder.ranges.is_settled)
        embedder = replace(reading.embedder, ranges=ranges)
        return replace(self, embedder=embedder, examples=reading.examples, notes=notes)

    def with_names(self, given: GivenNames) -> "TrainingSet":
        """A copy that also has these classes' names."""
        return replace(
            self, names=self.names.plus(given, self.examples.classes, self.embedder.encoding)
        )

    def name_scores(self, classes: Sequence[str]) -> NameScores:
        # About the folder's mean image, or else that of the classes' examples if all have some.
        encoding, examples = self.embedder.encoding, self.examples
        block = encoding.caption_block if encoding else None
        assert block
        centre = np.zeros(block.stop - block.start)
        if len(rows := self.rows_without_label()) >= FEWEST_FOR_NAMES:
            centre = self.unlabelled.features[rows, block].mean(axis=0)
        elif examples.classes == classes:
            weights = 1 / np.bincount(examples.numbers)[examples.numbers]
            centre = np.average(examples.pool.features[examples.taught, block], 0, weights)
        return self.names.scores(classes, block, centre)

    def without(self, rows: Iterable[int]) -> "TrainingSet":
        """A copy without those rows of the examples."""
        kept = sorted({*range(len(self.examples.labels))} - {*rows})
        return replace(self, examples=self.examples.take(kept), notes=Notes())._unbanked()

    @staticmethod
    def sample_of(folder: Iterable[ImageRef]) -> list[ImageRef]:
        """The images of a folder that are learned from, in random order."""
        return heapq.nsmallest(MOST_UNLABELLED, folder, key=_sample_rank)

    def surveying(self, folder: Iterable[ImageRef]) -> "TrainingSet":
        """A copy in which these images set the value range of each bit depth that has none."""
        ranges = surveyed_further(folder, self.embedder.ranges)
        return replace(self, embedder=replace(self.embedder, ranges=ranges))

    def with_unlabelled(self, images: Iterable[ImageRef], failure: str) -> "TrainingSet":
        """A copy with a sample of these images in place of any earlier unlabelled ones."""
        sample = self.sample_of(images)
        surveyed = self.surveying(sample)
        some = sample[:MOST_TILED] if self.embedder.framing.tile else sample
        if not (pool := replace(surveyed.embedder, bank=None).parts(some)[0].pool):
            raise MbtoolError(failure, "Check the paths.")
        return surveyed.learning_from(pool.take(slice(MOST_UNLABELLED)))

    def learning_from(self, folder: Pool) -> "TrainingSet":
        """A copy with these unlabelled images, the first of which make its bank of patches."""
        is_tied = any(code is None for code in self.examples.pool.codes)  # to the bank that it has
        bank = self.embedder.bank if is_tied else self._bank_among([folder], "folder")
        return replace(self, unlabelled=folder)._against(bank)

    def in_groups(self, column: str | None) -> "TrainingSet":
        """A copy in which each group is one image. It must have its bank, which is then fixed."""
        if not column:
            return self
        if len(self.classes) < 2:
            raise UsageError(
                "--group needs two classes or more.", "A detector finds bursts by itself."
            )
        bank, folder = self.embedder.bank, self.unlabelled
        embedder = replace(self.embedder, bank=bank and Bank(bank.codes, bank.width, "folder"))
        folder = groups.merged(folder, groups.members_of(folder.images, column))
        return replace(
            self,
            embedder=embedder,
            examples=groups.merged_examples(self.examples, column),
            unlabelled=folder,
        )

    def for_guessing(self) -> "TrainingSet":
        """With one class, without the unlabelled images, which a detector learns slowly."""
        return self if len(self.classes) > 1 else replace(self, unlabelled=Pool())

    def completed(self) -> "TrainingSet":
        """The training set with a bank of patches: the folder's, or else its first examples."""
        return self if self.embedder.bank else self._against(self._bank_among([], "examples"))

    def _unbanked(self) -> "TrainingSet":
        """A bank that was made of the examples must go when they change."""
        bank = self.embedder.bank
        return self._against(None) if bank and bank.origin == "examples" else self

    def _bank_among(self, pools: list[Pool], origin: Origin) -> Bank | None:
        pools = [*pools, self.examples.pool.take(self.examples.taught[: 2 * BANK_IMAGES])]
        pairs = (pair for each in pools for pair in zip(each.contents, each.codes, strict=True))
        codes = list({content: code for content, code in pairs if code is not None}.values())
        return Bank(codes[:BANK_IMAGES], self.embedder.patch_width, origin) if codes else None

    def _against(self, bank: Bank | None) -> "TrainingSet":
        embedder = replace(self.embedder, bank=bank)
        examples = self.examples.on(embedder.adopt(self.examples.pool))
        return replace(
            self, embedder=embedder, examples=examples, unlabelled=embedder.adopt(self.unlabelled)
        )


def _sample_rank(image: ImageRef) -> tuple[bytes, str]:
    """A random order of images that needs none to be read, and is the same wherever they move."""
    name = as_text(os.path.basename(image.name))  # noqa: PTH119 (Path is slow)
    return hashlib.blake2b(name.encode(), digest_size=8).digest(), image.name


class _Reading:
    """Merges the listings into a training set's examples, and keeps account of what it finds."""

    def __init__(self, earlier: TrainingSet, listings: list[Listing]) -> None:
        self.listings, self.labels = listings, [x for each in listings for x in each.labels]
        self.skipped, self.relabelled = list[Skipped](), list[str]()
        self.classes = {each.name for each in self.labels} - {""}
        files = len(self.labels) + len(earlier.examples.taught)
        _check_size(self.classes | {*earlier.examples.classes}, files)
        stand_ins = _stand_ins(listings, earlier.examples.classes)

        # The examples set the ranges of values, and the ranges that earlier ones had stay.
        ranges, checked = ValueRanges(earlier.embedder.ranges.given), self._checked(self.labels)
        survey((each.image for each in (*checked, *stand_ins)), ranges)
        ranges.shared |= earlier.embedder.ranges.shared
        earlier = earlier._unbanked() if listings else earlier
        self.embedder, self.examples = replace(earlier.embedder, ranges=ranges), earlier.examples
        self.new_rows = 0
        for listing in listings:
            self.skipped += [Skipped(each.name, STRAY) for each in listing.strays]
            self._correct(self._embedded(self._checked(listing.labels)))
        guesses = self._embedded(stand_ins)
        unseen = {x: row for row, x in enumerate(guesses.pool.contents) if x not in self.examples}
        self._correct(guesses := guesses.take(list(unseen.values())))
        self.stood_in = Counter(each.name for each in guesses.labels)

    def notes(self, may_be_empty: bool) -> Notes:
        examples, intake = self.examples, Intake()
        first_new, taught = len(examples.labels) - self.new_rows, {*examples.taught}
        for row, label in enumerate(examples.labels):
            if label.name and (row >= first_new or row in taught):
                intake.admit(label.image.name, label.name, examples.pool.contents[row])
        # If all but one class are lost, that is no sign that the user wants a single class.
        if not may_be_empty and len(examples.classes) < min(max(len(self.classes), 1), 2):
            problems = (each.problem for each in self.listings if each.problem)
            raise next(problems, self._too_few())
        guessed = Counter(each.name for each in self.labels if each.is_guess)
        warnings = [*self.embedder.ranges.warnings(), *intake.warnings(), *self._warnings()]
        return Notes(self.skipped, warnings, guessed - self.stood_in)

    @staticmethod
    def _checked(labels: list[Label]) -> list[Label]:
        return [each for each in labels if not each.is_guess]

    def _embedded(self, labels: list[Label]) -> Examples:
        (pool, skipped), positions = self.embedder.parts([each.image for each in labels])
        self.skipped += skipped.values()
        pairs = zip(positions, pool.images, strict=True)
        return Examples(pool, [labels[position]._replace(image=image) for position, image in pairs])

    def _correct(self, later: Examples) -> None:
        for row, now in self.examples.overruled_by(later):
            if not (old := self.examples.labels[row]).is_guess:
                before, after = (each.name or NONE_OF_THESE for each in (old, now))
                self.relabelled.append(f"{now.image.name} from '{before}' to '{after}'")
        self.examples = self.examples.corrected_by(later)
        self.new_rows += len(later.labels)

    def _warnings(self) -> Iterator[str]:
        yield from (warning for each in self.listings for warning in each.warnings)
        if relabelled := list(dict.fromkeys(self.relabelled)):
            yield f"Later labels replace earlier ones: {some_of(relabelled)}."
        fate = "They are left out"
        if self.stood_in:
            fate = (
                f"{self.stood_in.total()} of the surest stand in for classes with too few other "
                "images, the rest are left out, and none counts as evidence"
            )
        yield from warnings_of_guesses(self.listings, fate)
        for name in sorted(self.classes - {*self.examples.classes}):
            yield f"The class '{name}' has no readable image, and is left out."
        contents = self.examples.pool.contents
        outside = {contents[row] for row in self.examples.outsiders}
        pairs = zip(self.examples.labels, contents, strict=True)
        if both := [x.image.name for x, content in pairs if not (x.name or content in outside)]:
            names = some_of(both)
            yield f"These are marked as none of the classes, but a copy has a label: {names}."

    def _too_few(self) -> MbtoolError:
        problem = "".join(f"; {x.path} was skipped: {x.reason}" for x in self.skipped[:1])
        count = len(self.examples.classes)
        cause = f"The support set has readable images of {count} classes{problem}."
        return MbtoolError(
            " ".join([cause, *(warning for each in self.listings for warning in each.warnings)]),
            "Give a folder with a subfolder per class, a folder of one class, or a CSV of "
            "path,label.",
        )


def _stand_ins(listings: list[Listing], known: Sequence[str]) -> list[Label]:
    """The surest guesses, for classes that would otherwise have only corrections, or nothing."""
    labels = [label for each in listings for label in each.labels]
    without_guesses = (x for x in listings if not any(each.is_guess for each in x.labels))
    taught = {*known, *(label.name for each in without_guesses for label in each.labels)}
    counts, chosen = Counter(each.name for each in labels if not each.is_guess), []
    guesses = (each for each in labels if each.is_guess and each.name not in taught)
    for guess in sorted(guesses, key=lambda each: (-each.confidence, each.image.name)):
        if counts[guess.name] < ENOUGH_WITH_GUESSES:
            counts[guess.name] += 1
            chosen.append(guess)
    return chosen


def _check_size(classes: set[str], files: int) -> None:
    if len(classes) > MOST_CLASSES or files > MOST_IMAGES:
        raise UsageError(
            f"The support set has {len(classes):,} classes and {files:,} files.",
            f"Give at most {MOST_CLASSES:,} classes and {MOST_IMAGES:,} files.",
        )
