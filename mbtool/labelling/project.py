"""One folder being labelled: its labels, its check and its present classifier."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mbtool.data.images import survey
from mbtool.data.names import as_text, class_name, from_text, plain_spaces
from mbtool.errors import MbtoolError, UsageError
from mbtool.files import digest, file_digest, read_json, write_json
from mbtool.inference import Classifier, Model
from mbtool.inference.classifier import check_max_error
from mbtool.inference.gathering import MOST_CLASSES, gather
from mbtool.inference.reader import each_image
from mbtool.inference.support import Example, Support
from mbtool.labelling.check import Check
from mbtool.labelling.guesses import Guesses
from mbtool.labelling.labels_file import LabelsFile, Mark, key_of
from mbtool.labelling.pictures import Picture, Pictures

FIRST_MAX_ERROR = 0.1
LONGEST_NAME = 100
SURVEYED = 200  # images, for the range of values that deep ones share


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
        support: Sequence[Path],
        labels: LabelsFile,
        coverage: float = 0.9,
        prior: str = "uniform",
        value_range: tuple[float, float] | None = None,
    ) -> None:
        self.model, self.images, self.labels = model, images, labels
        self.sources, self._settings = support, (coverage, prior)
        model.reader.room = 0  # the pictures keep what it reads
        labels_key = key_of(labels.path)
        paths = (path for path, _ in each_image(images) if key_of(path) != labels_key)
        self.pictures = Pictures(paths, model.reader)
        others = [each for each in support if each.resolve() != labels.path.resolve()]
        self.given = gather(others, model.own_support(value_range), model.reader, fewest_classes=0)
        if not self.given.examples:
            spread = self.pictures.all[:: len(self.pictures.all) // SURVEYED + 1]
            survey((Path(each.path) for each in spread), self.given.ranges)
        self.given = replace(self.given, examples=list(map(self._adopted, self.given.examples)))
        self._folder = digest([_stamp_of(each) for each in self.pictures.all if each.in_folder])
        self._check_path = labels.path.with_name(f".{labels.path.name}.check.json")
        remedy = "Delete it: the labels are not in it."
        self.check = (
            read_json(self._check_path, Check, remedy) if self._check_path.exists() else None
        )
        self.max_error = self.check.max_error if self.check else FIRST_MAX_ERROR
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
            if self.sample() and not all(map(self._is_verdict, changes)):
                self._refuse_during_a_check()
                self.end_check()
            self.labels.update(wanted)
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

    def aim_for(self, max_error: float) -> None:
        check_max_error(max_error)
        with self._editing:
            self._refuse_during_a_check()
            self.max_error = max_error
            self._after_change()

    def start_check(self, size: int) -> None:
        with self._guessing, self._editing:
            self.notice_the_file()
            self._refuse_during_a_check()
            self.end_check()
            guesses = self.final_guesses()
            decisions = guesses.decisions(self.max_error)
            accepted = {
                as_text(each.key): str(guesses.label_of(each.id))
                for each in self.pictures.all
                if self.is_open(each, guesses) and decisions[each.id] == "accept"
            }
            self._keep(Check.drawn(self._fingerprint(), self.max_error, accepted, size))

    def end_check(self) -> None:
        """From now on its verdicts teach the classifier, like any other label."""
        with self._editing:
            if self.check and not self.check.is_spent:
                self._keep(self.check.spent(self._marks_by_text()))

    def check_summary(self) -> dict[str, object] | None:
        return self.check.summary(self._marks_by_text()) if self.check else None

    def sample(self) -> list[Picture]:
        """Of the check that is not yet spent."""
        keys = self.check.sample if self.check and not self.check.is_spent else {}
        return [self.pictures.include(from_text(key)) for key in keys]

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
                examples = self._examples()
            taught = [each[:3] for each in examples]
            if not self._guesses or taught != self._taught:
                support, classifier = Support(examples, self.given.ranges), None
                if len(support.classes) > 1:
                    classifier = Classifier(self.model, support, *self._settings)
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
        if any(not (each.read or each.problem) for each, _ in self._teaching()):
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
        marked = [self.pictures.include(key) for key, x in self.labels.marks.items() if x.label]
        self.pictures.hurry(marked)
        if self.check and not self.check.is_spent and self.check.classifier != self._fingerprint():
            self.end_check()
        self.revision += 1

    def _teaching(self) -> list[tuple[Picture, str]]:
        held_back = {each.key for each in self.sample()}
        return [
            (self.pictures.by_key[key], mark.label)
            for key, mark in self.labels.marks.items()
            if mark.label and not (mark.how == "checked" and key in held_back)
        ]

    def _examples(self) -> list[Example]:
        """One for each picture's content, with the latest of its labels."""
        spaced = {name.strip(): name for name in self.given.classes}  # a table loses the spaces
        by_content = {each.content: each for each in self.given.examples}
        for picture, label in self._teaching():
            if read := picture.read:
                label = label if label in self.given.classes else spaced.get(label, label)
                by_content[read.content] = Example(read.path, label, read.content, read.inputs)
        return list(by_content.values())

    def _fingerprint(self) -> str:
        return digest(
            (self._folder, self._weights, self.model.reader.wanted, self._settings, self.max_error),
            [(each.content, each.label) for each in self.given.examples],
            sorted((as_text(picture.key), label) for picture, label in self._teaching()),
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
        assert self.check
        is_sampled = as_text(self.picture(change.id).key) in self.check.sample
        return is_sampled and not (change.mark and change.mark.how in ("labelled", "none"))

    def _refuse_during_a_check(self) -> None:
        if (check := self.check_summary()) and check["stage"] == "open":
            raise Conflict(
                "A check is under way, and its classifier must not change.",
                "Finish it or give it up first.",
            )

    def _marks_by_text(self) -> dict[str, Mark]:
        return {as_text(x.key): mark for x in self.sample() if (mark := self.mark_of(x))}

    def _keep(self, check: Check) -> None:
        write_json(self._check_path, check)
        self.check, self.revision = check, self.revision + 1


def _stamp_of(picture: Picture) -> object:
    with suppress(OSError):
        status = Path(picture.path).stat()
        return as_text(picture.key), status.st_size, status.st_mtime_ns
    return None
