"""A support set, with all else that shapes a classifier's answers."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mbtool.encoders.bank import BANK_IMAGES, Bank
from mbtool.images.value_ranges import ValueRanges
from mbtool.inference.answers import Skipped
from mbtool.inference.choices import Choices
from mbtool.inference.patches import Patches, all_compared, bank_among
from mbtool.inference.reader import Read
from mbtool.uncertainty.altered_copies import LEAST_FOR_DRAWINGS, LEAST_FOR_PHOTOS, copy_pairs
from mbtool.uncertainty.evidence import Evidence
from mbtool.uncertainty.near_duplicates import CLOSEST

NONE_OF_THESE = "(none of these)"  # how reports name an image that is of none of the classes


class Example(NamedTuple):
    path: str
    label: str
    content: str  # a digest of its pixels
    inputs: np.ndarray
    is_guess: bool = False
    weight: float | None = None  # its weight as evidence, if it is known how the image was chosen
    fingerprint: np.ndarray | None = None
    patches: Patches | None = None

    @property
    def as_read(self) -> Read:
        return Read(self.path, self.content, self.inputs, self.fingerprint, self.patches)


def example_of(read: Read, label: str, weight: float | None = None) -> Example:
    path, content, inputs, fingerprint, patches = read
    return Example(path, label, content, inputs, False, weight, fingerprint, patches)


class FileLabel(NamedTuple):
    path: str
    label: str
    content: str


class Lesson(NamedTuple):
    """What the unlabelled images taught."""

    guesses: np.ndarray  # [unlabelled]: the class that each one was taken for, or -1
    scale: np.float32  # from the second opinion's cosines to logits
    balance: np.ndarray  # [ways, 3]
    degree: int = 1  # of the kernel that corrects the second opinion


@dataclass(frozen=True)
class Support:
    examples: list[Example] = field(default_factory=list)
    ranges: ValueRanges = field(default_factory=ValueRanges)  # queries are read with these too
    skipped: list[Skipped] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    unused_guesses: Counter[str] = field(default_factory=Counter)  # by class
    closest: float = CLOSEST  # saved with it, so that its prediction sets stay as they were
    outsiders: list[Example] = field(default_factory=list)  # marked as none of the classes
    unlabelled: list[Read] = field(default_factory=list)  # a sample of the folder
    # Every file that was given, its copies too. A label of "" is none of the classes.
    marks: list[FileLabel] = field(default_factory=list)
    choices: Choices = field(default_factory=Choices)
    bank: Bank | None = None  # of the folder. Without one, the first examples serve.
    # These two hold only for the very classifier that they were found for.
    lesson: Lesson | None = None
    verdicts: Evidence | None = None
    check_report: str | None = None  # as JSON. It counts only beside the verdicts.
    is_as_saved: bool = False

    def __post_init__(self) -> None:
        # By content, so that neither file names nor their order can change an answer.
        self.examples.sort(key=lambda example: example.content)

    def learning_from(self, images: Iterable[Read]) -> "Support":
        """A copy with these unlabelled images, leaving out duplicates and any that has a label."""
        known = self.outside | {example.content for example in self.examples}
        new = {each.content: each for each in images if each.content not in known}
        unlabelled = [new[content] for content in sorted(new)]
        return replace(self, unlabelled=unlabelled, lesson=None, verdicts=None)

    def with_bank_from(self, folder: Iterable[Read], width: int) -> "Support":
        """A copy whose bank is the folder's first images, unless its examples are tied to one."""
        marked = (*self.examples, *self.outsiders)
        if any(each.patches and each.patches.code is None for each in marked):
            return self
        return replace(self, bank=bank_among([*folder, *self.examples], width))

    def compared(self, width: int) -> tuple["Support", Bank | None]:
        """A copy in which every image has its blocks of unusual patches, and the bank for them."""
        if not (bank := self.bank or bank_among(self.examples[:BANK_IMAGES], width)):
            return self, None
        return replace(
            self,
            examples=all_compared(self.examples, bank),
            outsiders=all_compared(self.outsiders, bank),
            unlabelled=all_compared(self.unlabelled, bank),
        ), bank

    def choosing(self, choices: Choices) -> "Support":
        if choices.prior == self.choices.prior:
            return replace(self, choices=choices)
        return replace(self, choices=choices, lesson=None, verdicts=None)

    def noting_the_check_of(self, earlier: "Support") -> "Support":
        """This support set, with a warning if `earlier` had a check that no longer applies."""
        if not earlier.verdicts or self.verdicts:
            return self
        warning = (
            "This is no longer the classifier that was checked, so the threshold that its check "
            "earned does not apply. Give the check's sample as support too, or check again."
        )
        return replace(self, warnings=[*self.warnings, warning])

    def mark_of(self, path: str, content: str) -> str | None:
        """The user's label for these pixels. If copies disagree, the label of this very file."""
        marks = self._marks_by_content.get(content, [])
        if len({each.label for each in marks}) > 1:
            marks = [each for each in marks if _same_file(each.path, path)]
        return marks[-1].label if marks else None

    @cached_property
    def all_marks(self) -> list[FileLabel]:
        own = (FileLabel(*x[:3]) for x in (*self.examples, *self.outsiders) if not x.is_guess)
        return list(dict.fromkeys([*self.marks, *own]))

    @cached_property
    def _marks_by_content(self) -> dict[str, list[FileLabel]]:
        by_content = defaultdict(list)
        for each in self.all_marks:
            by_content[each.content].append(each)
        return by_content

    @cached_property
    def outside(self) -> set[str]:
        """The digests of the images that are marked as none of the classes."""
        return {each.content for each in self.outsiders}

    @cached_property
    def classes(self) -> list[str]:
        return sorted({example.label for example in self.examples})

    @cached_property
    def labels(self) -> np.ndarray:
        numbers = {name: number for number, name in enumerate(self.classes)}
        return np.array([numbers[example.label] for example in self.examples], np.int32)

    @property
    def trusted(self) -> np.ndarray:
        return np.array([not example.is_guess for example in self.examples], bool)

    def copy_pairs(self, are_drawings: bool, more: Sequence[Example] = ()) -> np.ndarray:
        """[pairs, 2]: altered copies of each other, by their places in the examples and `more`."""
        examples = [*self.examples, *more]
        rows = np.flatnonzero([each.fingerprint is not None for each in examples])
        if len(rows) < 2:
            return np.zeros((0, 2), int)
        fingerprints = np.array([examples[row].fingerprint for row in rows])
        labels = np.unique([examples[row].label for row in rows], return_inverse=True)[1]
        least = LEAST_FOR_DRAWINGS if are_drawings else LEAST_FOR_PHOTOS
        return rows[copy_pairs(fingerprints, labels, least)]

    @property
    def inputs(self) -> np.ndarray:
        return np.stack([example.inputs for example in self.examples])


def _same_file(first: str, second: str) -> bool:
    """Whether two paths name the same file. A link counts as a file of its own."""
    one, other = Path(first), Path(second)
    return one.name == other.name and one.parent.resolve() == other.parent.resolve()
