"""One folder being labelled: its labels, its check and its present classifier."""

import os
import secrets
import threading
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from mbtool import __version__
from mbtool.data.names import as_text, class_name, plain_spaces
from mbtool.errors import MbtoolError, UsageError
from mbtool.files import digest, file_digest
from mbtool.inference import Classifier, Model
from mbtool.inference.drawn import USUAL_MAX_ERROR, Answered, draw
from mbtool.inference.gathering import MOST_CLASSES, gather, survey_named
from mbtool.inference.reader import each_image
from mbtool.inference.support import NONE_OF_THESE, Example, FileLabel, Support, example_of
from mbtool.inference.unlabelled import sample_of
from mbtool.labelling.check import PageCheck
from mbtool.labelling.guesses import Guesses
from mbtool.labelling.labels_file import LabelsFile, Mark, key_of
from mbtool.labelling.pictures import Picture, Pictures

LONGEST_NAME = 100


class Change(NamedTuple):
    id: int
    mark: Mark | None
    was: Mark | None  # as the tab last saw it


class Conflict(MbtoolError):
    """The request was made for a state that has passed."""


class Project:
    """Any thread may use it."""

    def __init__(
        self,
        model: Model,
        images: Sequence[str],
        support: Sequence[os.PathLike[str]],
        labels: LabelsFile,
        value_range: tuple[float, float] | None = None,
        **choices: Any,
    ) -> None:
        """`choices` are as for `Model.adapt`."""
        self.model, self.images, self.labels = model, images, labels
        self.sources, self.check = support, PageCheck(labels)
        model.reader.room = 0  # the pictures keep what it reads
        labels_key = key_of(labels.path)
        paths = (path for path, _ in each_image(images) if key_of(path) != labels_key)
        self.pictures = Pictures(paths, model.reader)
        others = [each for each in support if Path(each).resolve() != labels.path.resolve()]
        self.given = gather(others, model.own_support(value_range), model.reader, fewest_classes=0)
        survey_named(sample_of((x.key, x.path) for x in self.pictures.all), self.given.ranges)
        self.given = replace(self.given, examples=list(map(self._adopted, self.given.examples)))
        self._folder = digest([_stamp_of(each) for each in self.pictures.all if each.in_folder])
        checked = self.check.record and self.check.record.max_error
        max_error = choices.pop("max_error", checked or self.given.choices.max_error)
        self._choices = self.given.choices.but(**choices)
        self.limits = self._choices.but(max_error=max_error or USUAL_MAX_ERROR).limits
        self._drawn_at_random = dict[str, float]()  # of the images that the page has offered
        self.revision, self._weights = 0, file_digest(model.run.best_checkpoint)
        self._guessing, self._editing = threading.RLock(), threading.RLock()  # taken in this order
        self._guesses: Guesses | None = None
        self._taught: object = None  # what those guesses were made from
        self._after_change()

    def mark_of(self, picture: Picture) -> Mark | None:
        return self.labels.marks.get(picture.key)

    def label_of(self, picture: Picture) -> str | None:
        mark = self.mark_of(picture)
        return (mark and mark.label) or picture.given

    def picture(self, picture_id: int) -> Picture:
        if not 0 <= picture_id < len(self.pictures.all):
            raise UsageError(f"There is no image {picture_id}.", "Reload the page.")
        return self.pictures.all[picture_id]

    def change(self, changes: Sequence[Change]) -> list[Change]:
        """All of them or none. It returns the changes that would undo them."""
        with self._editing:
            self.notice_the_file()
            wanted = {self.picture(each.id).key: self._valid(each) for each in changes}
            if len({x.label for x in (self.labels.marks | wanted).values() if x}) > MOST_CLASSES:
                raise UsageError(f"That would pass {MOST_CLASSES:,} classes.", "Merge some first.")
            if self.check.weights and not all(map(self._is_verdict, changes)):
                self._refuse_during_a_check()
                self.end_check()
            self.labels.update(wanted, self._drawn_at_random | self.check.weights)
            self._after_change()
            return [Change(x.id, x.was, wanted[self.picture(x.id).key]) for x in changes]

    def rename(self, old: str, new: str) -> list[Change]:
        """To the name of another class, it merges the two."""
        with self._editing:
            self.notice_the_file()
            members = [each for each in self.pictures.all if self.label_of(each) == old]
            if not members:
                raise Conflict(
                    f"No image is labelled '{old}' any more.", "Look at the classes again."
                )
            return self.change(
                [Change(each.id, Mark(new, "labelled"), self.mark_of(each)) for each in members]
            )

    def offer_at_random(self, pictures: Iterable[Picture]) -> None:
        """Their labels will count as evidence."""
        with self._editing:
            self._drawn_at_random |= {each.key: 1.0 for each in pictures}

    def allow_errors(self, max_error: float) -> None:
        limits = self._choices.but(max_error=max_error).limits
        with self._editing:
            self._refuse_during_a_check()
            self.limits = limits
            self._after_change()

    def start_check(self, size: int) -> None:
        with self._guessing, self._editing:
            self.notice_the_file()
            self._refuse_during_a_check()
            self.end_check()
            guesses, learned = self.final_guesses(), self.classifier().learned
            name, seed = self.model.run.name, secrets.randbits(31)
            drawn = draw(name, learned, self._answered(guesses), self.limits, size, seed)
            self.check.start(drawn, self._fingerprint(), self.limits.max_error or USUAL_MAX_ERROR)
            self.revision += 1

    def end_check(self) -> None:
        """From now on its verdicts teach the classifier, like any other label."""
        with self._editing:
            self.check.spend()
            self.revision += 1

    def check_summary(self) -> dict[str, Any] | None:
        with self._editing:
            return self.check.summary()

    def sample(self) -> list[Picture]:
        """Of the check that is not yet spent."""
        return list(map(self.pictures.include, self.check.weights))

    def to_judge(self) -> Collection[str]:
        """The keys of a check's images, until the last of them is judged."""
        with self._editing:
            return self.check.weights if self.check.is_open else ()

    def is_open(self, picture: Picture, guesses: Guesses) -> bool:
        """Whether nothing but a guess says what it is."""
        mark, read = self.mark_of(picture), picture.read
        is_known = picture.given or (mark and mark.how != "skipped")
        is_copy = read and read.content in guesses.contents
        return picture.in_folder and not (is_known or is_copy or picture.problem)

    def guesses(self) -> Guesses:
        """For every label so far. A label that comes meanwhile need not wait for this."""
        with self._guessing:
            with self._editing:
                support, taught = self._support()
            if not self._guesses or taught != self._taught:
                classifier = Classifier(self.model, support) if len(support.classes) > 1 else None
                count = len(self.pictures.all)
                self._guesses, self._taught = Guesses(support, classifier, count), taught
            self._guesses.catch_up(self.pictures)
            return self._guesses

    def final_guesses(self) -> Guesses:
        """For a job that needs a classifier, and its answer for every image."""
        if waiting := self.pictures.unfinished:
            raise Conflict(f"{waiting:,} images are still to be read.", "Try again when they are.")
        self.classifier()
        return self.guesses()

    def classifier(self) -> Classifier:
        """One that has learned every label."""
        if not self._has_read_all_labelled():
            raise Conflict("Some labelled images are still to be read.", "Try again in a moment.")
        if not (classifier := self.guesses().classifier):
            raise UsageError("There is no classifier yet.", "Label images of two classes or more.")
        return classifier

    def notice_the_file(self) -> None:
        """The user may have edited it."""
        with self._editing:
            if self.labels.has_changed_elsewhere():
                self._after_change()

    def _adopted(self, example: Example) -> Example:
        """Its file may be gone, or hold another picture by now."""
        if not self.model.reader.still_shows(example.path, example.content, self.given.ranges):
            example = example._replace(path=f"{example.path} (as saved, {example.content[:6]})")
        if not example.is_guess:
            self.pictures.include_example(example)
        return example

    def _after_change(self) -> None:
        marks = self.labels.marks.items()
        self.pictures.hurry([self.pictures.include(key) for key, x in marks if x.how != "skipped"])
        record = self.check.record
        if record and self.check.weights and record.classifier != self._fingerprint():
            self.end_check()
        self.revision += 1

    def _teaching(self) -> list[tuple[Picture, str]]:
        """An image that is of none of the classes has an empty label."""
        return [
            (self.pictures.by_key[key], mark.label)
            for key, mark in self.labels.marks.items()
            if mark.how != "skipped" and not (mark.how == "checked" and key in self.check.weights)
        ]

    def _has_read_all_labelled(self) -> bool:
        return all(each.read or each.problem for each, _ in self._teaching())

    def _support(self) -> tuple[Support, object]:
        """With a value that changes whenever it does."""
        is_whole = self.pictures.has_whole_sample and self._has_read_all_labelled()
        marked, sample = self._examples(), self.pictures.sample()
        support = Support(
            [each for each in marked if each.label],
            self.given.ranges,
            outsiders=[each for each in marked if not each.label],
            marks=self._marks(),
            choices=self._choices,
        ).learning_from(sample)
        # Until then, this is not yet the classifier that was checked before a restart.
        if verdicts := self.check.evidence() if is_whole else None:
            choices = self._choices.but(**self.limits._asdict())
            support = replace(support, choices=choices, verdicts=verdicts)
        labels = [(*each[:3], each.weight) for each in marked], support.marks
        return support, (labels, len(sample), verdicts and self.check.verdicts())

    def _examples(self) -> list[Example]:
        """One for each picture's content, with the latest of its labels."""
        examples = (*self.given.outsiders, *self.given.examples, *self._labelled_here())
        return list({each.content: each for each in examples}.values())

    def _marks(self) -> list[FileLabel]:
        return [FileLabel(*each[:3]) for each in self._labelled_here()]

    def _labelled_here(self) -> Iterator[Example]:
        spaced = {name.strip(): name for name in self.given.classes}  # a table loses the spaces
        for picture, label in self._teaching():
            if read := picture.read:
                label = label if label in self.given.classes else spaced.get(label, label)
                yield example_of(read, label, self.labels.weights[picture.key])

    def _answered(self, guesses: Guesses) -> Answered:
        support = guesses.support
        labels = {
            x.content: x.label or NONE_OF_THESE for x in (*support.examples, *support.outsiders)
        }
        read = [(x, x.read.content) for x in self.pictures.all if x.in_folder and x.read]
        known = guesses.contents | support.outside
        if not (unlabelled := [each for each, content in read if content not in known]):
            raise UsageError("Every image has a label.", "There is nothing left to check.")
        ids = [each.id for each in unlabelled]
        return Answered(
            self.images,
            [as_text(each.key) for each in unlabelled],
            guesses.probabilities[ids],
            guesses.unknown[ids],
            labelled=Counter(labels[content] for _, content in read if content in known),
            warnings=[],
        )

    def _fingerprint(self) -> str:
        return digest(
            (self._folder, self._weights, self.model.reader.wanted, self._choices, self.limits),
            [(each.content, each.label) for each in (*self.given.examples, *self.given.outsiders)],
            sorted((as_text(picture.key), label) for picture, label in self._teaching()),
            __version__,
        )

    def _valid(self, change: Change) -> Mark | None:
        picture, mark = self.picture(change.id), change.mark
        name = as_text(Path(picture.path).name)
        if change.was != self.mark_of(picture):
            raise Conflict(f"{name} was changed in another tab.", "Nothing was done: look again.")
        if mark and picture.given and not (mark.label and Path(picture.path).is_file()):
            cause = f"{name} is labelled '{picture.given}' by --support or by the saved classifier."
            raise UsageError(cause, "Change it there.")
        if not mark or mark.how in ("none", "skipped"):
            return mark and Mark("", mark.how)
        label = (
            mark.label if mark.label in self.given.classes else plain_spaces(class_name(mark.label))
        )
        if (mark.how == "labelled" and not label) or len(label) > LONGEST_NAME or "\0" in label:
            raise UsageError("That cannot name a class.", f"Use 1 to {LONGEST_NAME} characters.")
        return Mark(label, mark.how)

    def _is_verdict(self, change: Change) -> bool:
        """Or the undoing of one."""
        is_sampled = self.picture(change.id).key in self.check.weights
        return is_sampled and not (change.mark and change.mark.how in ("labelled", "none"))

    def _refuse_during_a_check(self) -> None:
        if self.check.is_open:
            raise Conflict(
                "A check is under way, and its classifier must not change.",
                "Finish it or give it up first.",
            )


def _stamp_of(picture: Picture) -> object:
    with suppress(OSError):
        status = Path(picture.path).stat()
        return as_text(picture.key), status.st_size, status.st_mtime_ns
    return None
