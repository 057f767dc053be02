"""One folder being labelled: its labels, its check and its present classifier."""

import os
import secrets
import threading
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from mbtool.errors import UsageError
from mbtool.inference import Classifier, Model
from mbtool.inference.drawn import USUAL_MAX_ERROR, draw
from mbtool.inference.gathering import MOST_CLASSES, gather, survey_named
from mbtool.inference.support import Example, FileLabel, Support, example_of
from mbtool.inference.unlabelled import sample_of
from mbtool.io.files import digest, file_digest
from mbtool.labelling.changes import Change, check_allowed, is_verdict, valid_mark
from mbtool.labelling.check import Conflict, PageCheck, relocated
from mbtool.labelling.guesses import Guesses
from mbtool.labelling.journal import Entry, Journal
from mbtool.labelling.labels_file import How, LabelsFile, Mark, key_of
from mbtool.labelling.pictures import Picture, Pictures
from mbtool.labelling.preferences import Preferences
from mbtool.names import as_text

FEWEST_ALONE = 5  # labels of a single class, before the other images are ranked by them
WHILE_CLOSED = "the images, the labels or the options changed while the page was closed"


class Project:
    """The state behind the labelling page. It is safe to use from several threads."""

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
        self.model, self.images, self.labels, self.sources = model, images, labels, support
        self.check, self.journal = PageCheck(labels), Journal(labels)
        self.preferences = Preferences(labels)
        model.reader.room = 0  # `Pictures` keeps the features, so the reader needs no cache
        self.pictures = Pictures(images, model.reader, key_of(labels.path), model.workspace.cache)
        has_sample = self.check.follow_move(self.pictures.by_key)
        # A check holds only for the bank that it began with.
        bank = self.preferences.stored.bank if self.check.weights else []
        self.pictures.choose_ordinary(
            relocated(bank, self.pictures.by_key, labels.path.parent.resolve())
        )
        others = [each for each in support if Path(each).resolve() != labels.path.resolve()]
        self._takes_every_row = len(others) < len(support)
        self.given = gather(others, model.own_support(value_range), model.reader, may_be_empty=True)
        survey_named(sample_of((x.key, x.path) for x in self.pictures.all), self.given.ranges)
        self.given = replace(self.given, examples=list(map(self._adopted, self.given.examples)))
        max_error = choices.pop("max_error", None) or self.preferences.stored.max_error
        self._choices = self.given.choices.but(**choices)
        max_error = max_error or self._choices.max_error or USUAL_MAX_ERROR
        self.limits = self._choices.but(max_error=max_error).limits
        # These are ids, and not keys, since a new picture in a drawn file was not itself drawn.
        self._drawn_at_random = set[int]()
        self.revision, self._weights = 0, file_digest(model.run.best_checkpoint)
        # To avoid a deadlock, code that needs both locks takes `_guessing` first.
        self._guessing, self._editing = threading.RLock(), threading.RLock()
        self._guesses: Guesses | None = None
        self._taught: object = None  # what those guesses were made from
        self.replaced: set[str] = set()  # the keys of images replaced since they were marked
        # The old journal entries of replaced images that were marked again, for an undo to restore.
        self._before_review: dict[str, Entry] = {}
        self.keys: list[str | None] = []
        self._checked: str | None = None  # the digest of the classifier that the check is for
        self._take_in(WHILE_CLOSED)
        self._checked = self._digest()
        if not has_sample or self.replaced & self.check.weights.keys():
            self.end_check(WHILE_CLOSED)

    def mark_of(self, picture: Picture) -> Mark | None:
        return self.labels.marks.get(picture.key)

    def standing_mark_of(self, picture: Picture) -> Mark | None:
        """The picture's mark, unless that was given to an earlier picture in the same file."""
        return None if picture.key in self.replaced else self.mark_of(picture)

    def label_of(self, picture: Picture) -> str | None:
        mark = self.standing_mark_of(picture)
        return (mark and mark.label) or picture.given

    def class_sizes(self) -> Counter[str]:
        """The number of labels of each class."""
        # A class that only a table of predictions gives has no picture here.
        sizes = Counter({each.label: 0 for each in self.given.examples if each.is_guess})
        sizes.update(filter(None, map(self.label_of, self.pictures.live())))
        return sizes

    def picture(self, picture_id: int) -> Picture:
        if not 0 <= picture_id < len(self.pictures.all):
            raise UsageError(f"There is no image {picture_id}.", "Reload the page.")
        return self.pictures.all[picture_id]

    def change(self, changes: Sequence[Change], confirmed: bool = False) -> list[Change]:
        """Make all of the changes or none, and return the changes that would undo them.

        `confirmed` says that the user has agreed to alter or end a finished check.
        """
        with self._editing:
            self.notice_the_file(must_be_valid=True)
            pairs = [(self.picture(each.id), each) for each in changes]
            wanted = {x.key: valid_mark(x, each, self.mark_of(x), self.given) for x, each in pairs}
            classes = {x.label for x in (self.labels.marks | wanted).values() if x and x.label}
            if len(classes) > MOST_CLASSES:
                raise UsageError(
                    f"That would make more than {MOST_CLASSES:,} classes.", "Merge some first."
                )
            check_allowed(pairs, self.check, confirmed)
            if not all(is_verdict(*pair, self.check) or pair[1].is_skip for pair in pairs):
                self.end_check("a label was changed")
            undone = {x.key for x, each in pairs if each.is_undoing}
            drawn = {x.key: 1.0 for x, _ in pairs if x.id in self._drawn_at_random}
            self._write(wanted, drawn | self.check.weights, undone)
            return [Change(x.id, each.was, wanted[x.key], is_undoing=True) for x, each in pairs]

    def rename(self, old: str, new: str | None, confirmed: bool = False) -> list[Change]:
        """Rename a class. If `new` is another class, they merge; None clears the class's labels."""
        with self._editing:
            self.notice_the_file(must_be_valid=True)
            if not (members := [x for x in self.pictures.live() if self.label_of(x) == old]):
                cause = f"No image is labelled '{old}' any more."
                raise Conflict(cause, "Look at the classes again.")
            if new is None and any(each.given == old for each in members):
                cause = f"'{old}' came with the examples or the classifier that you started with."
                raise UsageError(cause, "Remove it there.")

            def renamed(picture: Picture) -> Change:
                was = self.mark_of(picture)
                how: How = "confirmed" if was and was.how == "confirmed" else "labelled"
                return Change(picture.id, None if new is None else Mark(new, how), was)

            return self.change(list(map(renamed, members)), confirmed)

    def lost_marks(self) -> dict[str, Mark | None]:
        """The marks that have vanished from the labels file, by each image's key."""
        with self._editing:
            return {k: x.mark for k, x in self.journal.lost().items() if k in self.pictures.by_key}

    def settle_lost_marks(self, restore: bool) -> None:
        with self._editing:
            self.notice_the_file(must_be_valid=True)
            lost, entries = self.lost_marks(), self.journal.entries
            if restore:
                weights = {key: x for key in lost if (x := entries[key].weight) is not None}
                self.labels.update(lost, weights)
            else:
                self.journal.record(lost, before={})
            self._take_in("lost labels were brought back")

    def offer_at_random(self, pictures: Iterable[Picture]) -> None:
        """Note that these pictures were drawn at random, so that their labels count as evidence."""
        with self._editing:
            self._drawn_at_random |= {each.id for each in pictures}

    def allow_errors(self, max_error: float) -> None:
        limits = self._choices.but(max_error=max_error).limits
        with self._editing:
            self.check.refuse_while_open()
            self.preferences.allow_errors(max_error)
            self.limits, self.revision = limits, self.revision + 1

    def start_check(self, size: int) -> None:
        with self._guessing, self._editing:
            self.catch_up()
            self.check.refuse_while_open()
            self.end_check("a new check was started")
            guesses, learned = self.final_guesses(), self.classifier().learned
            answered = guesses.answered_in(self.pictures, self.images)
            name, seed = self.model.run.name, secrets.randbits(31)
            self.preferences.keep_bank([each.key for each in self.pictures.ordinary])
            self._checked = self._digest()
            self.check.start(draw(name, learned, answered, self.limits, size, seed), self._checked)
            self.revision += 1

    def end_check(self, reason: str) -> None:
        """End the check. From now on its verdicts teach the classifier, like any other label."""
        with self._editing:
            self.check.end(reason, self.limits)
            self.revision += 1

    def check_summary(self) -> dict[str, Any] | None:
        with self._editing:
            return self.check.summary(self.limits)

    def sample(self) -> list[Picture]:
        """The pictures in the check's sample. There are none once the check has ended."""
        return list(map(self.pictures.include, self.check.weights))

    def to_judge(self) -> Collection[str]:
        """The keys of the check's whole sample while any of it is unjudged, and otherwise none."""
        with self._editing:
            return self.check.weights if self.check.is_open else ()

    def is_open(self, picture: Picture, guesses: Guesses) -> bool:
        """Whether this is a readable image of the folder that still needs a label."""
        mark, read = self.standing_mark_of(picture), picture.read
        is_known = picture.given or (mark and mark.how != "skipped")
        is_copy = read and read.content in guesses.contents
        return picture.in_folder and not (is_known or is_copy or picture.problem)

    def guesses(self) -> Guesses:
        """The guesses of a classifier that has learned the labels so far.

        It learns outside the editing lock, so that new labels can be saved meanwhile.
        """
        with self._guessing:
            with self._editing:
                support, taught = self._support()
            if not self._guesses or taught != self._taught:
                classifier = Classifier(self.model, support) if self._suffices(support) else None
                self._guesses, self._taught = Guesses(support, classifier), taught
            self._guesses.catch_up(self.pictures)
            return self.guesses() if self._settle_check(self._guesses) else self._guesses

    def final_guesses(self) -> Guesses:
        """Current guesses for every image. It fails if any is unread, or with no classifier."""
        self.catch_up()
        if waiting := self.pictures.unfinished:
            raise Conflict(f"{waiting:,} images are still to be read.", "Try again when they are.")
        self.classifier()
        while (guesses := self.guesses()).answered < len(self.pictures.embedded_ids):
            pass  # each call answers some more
        return guesses

    def classifier(self) -> Classifier:
        """The classifier that has learned every label. It fails if there is none yet."""
        self.notice_the_file(must_be_valid=True)
        if not self._has_read_all_labelled():
            raise Conflict("Some labelled images are still to be read.", "Try again in a moment.")
        if not (classifier := self.guesses().classifier):
            raise UsageError("There is no classifier yet.", "Label more images, of two classes.")
        return classifier

    def catch_up(self) -> None:
        """Take in changes to the labels file and the folder, so that results are not stale."""
        self.notice_the_file(must_be_valid=True)
        self.notice_the_folder(at_once=True)
        self.pictures.wait_briefly()

    def notice_the_file(self, must_be_valid: bool = False) -> None:
        """Read the labels file again if the user has edited it outside the page."""
        with self._editing:
            if self.labels.has_changed_elsewhere():
                self._take_in("the labels file was edited")
            if must_be_valid and (problem := self.labels.problem):
                raise Conflict(problem.cause, f"{problem.remedy} Nothing can be saved until then.")

    def notice_the_folder(self, at_once: bool = False) -> None:
        if (files := self.pictures.look(at_once)) is not None:
            with self._guessing, self._editing:
                if self.pictures.follow(files):
                    self._take_in("images were added, replaced or removed")

    def _write(
        self, marks: Mapping[str, Mark | None], weights: Mapping[str, float], undone: set[str]
    ) -> None:
        before, reviewed = {x: self.labels.marks.get(x) for x in marks}, self.replaced & {*marks}
        earlier = ((x, self._before_review.get(x)) for x in undone - reviewed)
        unreviewed = {key: entry for key, entry in earlier if entry and entry.mark == marks[key]}
        # A replaced image's weight as evidence defaults to 0, since only the old picture was drawn.
        self.labels.update(marks, {**dict.fromkeys(reviewed, 0.0), **weights})
        self._before_review |= {key: self.journal.entries[key] for key in reviewed}
        self.journal.record(marks, before)
        self.journal.keep(unreviewed)
        self.replaced = (self.replaced - reviewed) | {*unreviewed}
        self._after_change("a label was changed")

    def _take_in(self, what_happened: str) -> None:
        """Bring the project up to date after a change that the page did not make."""
        for key in self.labels.marks if self._takes_every_row else ():
            if Path(key).is_file():
                self.pictures.include(key)
        marked = [each for each in self.pictures.live() if each.key in self.labels.marks]
        self.journal.take_in_edits(each.key for each in marked)
        self.replaced = {x.key for x in marked if self.journal.is_replaced(x.key, x.stamp)}
        self._after_change(what_happened)

    def _after_change(self, what_happened: str) -> None:
        self.pictures.hurry(picture for picture, _ in self._teaching())
        if self.check.weights and self._checked and self._checked != self._digest():
            self.end_check(what_happened)
        self.keys = self.preferences.keys_for(sorted(self.class_sizes(), key=str.casefold))
        self.revision += 1

    def _settle_check(self, guesses: Guesses) -> bool:
        """Confirm or end a check from before the restart, once it can be. It says if it did."""
        with self._editing:
            if self.check.is_confirmed or not self.check.weights:
                return False
            is_all_read = not self.pictures.unfinished and self._has_read_all_labelled()
            is_answered = is_all_read and guesses.answered == len(self.pictures.embedded_ids)
            if not is_answered or self._support()[1] != self._taught:
                return False
            if guesses.classifier:
                with suppress(UsageError):  # every image now has a label
                    answered = guesses.answered_in(self.pictures, self.images)
                    self.check.confirm(answered, guesses.classifier.learned, self._digest())
            if self.check.is_confirmed:
                self.preferences.keep_bank([each.key for each in self.pictures.ordinary])
                self.revision += 1
            else:
                self.end_check(WHILE_CLOSED)
                self._after_change(WHILE_CLOSED)
            return True

    def _adopted(self, example: Example) -> Example:
        """Add a given example to the pictures, under a new path if its file is gone or changed."""
        if not self.model.reader.still_shows(example.path, example.content, self.given.ranges):
            example = example._replace(path=f"{example.path} (as saved, {example.content[:6]})")
        if not example.is_guess:
            self.pictures.include_example(example)
        return example

    def _teaching(self) -> list[tuple[Picture, str]]:
        """The marked pictures that the classifier learns from, each with its label.

        An image that is of none of the classes has an empty label.
        """
        return [
            (picture, mark.label)
            for key, mark in self.labels.marks.items()
            if (picture := self.pictures.by_key.get(key)) and key not in self.replaced
            if mark.how != "skipped" and not (mark.how == "checked" and key in self.check.weights)
        ]

    def _suffices(self, support: Support) -> bool:
        """Whether there is enough to guess from. A first label or two rank nothing."""
        may_be_alone = bool(self.model.run.settings.recipe.layers)
        return len(support.classes) > 1 or (may_be_alone and len(support.examples) >= FEWEST_ALONE)

    def _has_read_all_labelled(self) -> bool:
        return all(each.read or each.problem for each, _ in self._teaching())

    def _support(self) -> tuple[Support, object]:
        """The support set, and a value to compare that changes whenever the support set does."""
        here, sample = list(self._labelled_here()), self.pictures.sample()
        if (bank := self.pictures.bank) and self.given.bank is not bank:
            self.given, _ = replace(self.given, bank=bank, unlabelled=[]).compared(bank.width)
        # If copies of one image have different labels, the latest label wins.
        marked = {x.content: x for x in (*self.given.outsiders, *self.given.examples, *here)}
        support = Support(
            [each for each in marked.values() if each.label],
            self.given.ranges,
            outsiders=[each for each in marked.values() if not each.label],
            marks=[FileLabel(*each[:3]) for each in here],
            choices=self._choices.but(**self.limits._asdict()),
            bank=self.given.bank,
        ).learning_from(sample)
        if verdicts := self.check.evidence():
            report = msgspec.json.encode(self.check.report(self.limits)).decode()
            support = replace(support, verdicts=verdicts, check_report=report)
        labels, checked = [(*x[:3], x.weight) for x in here], verdicts and self.check.verdicts()
        return support, (labels, [each.content for each in sample], bank, self.limits, checked)

    def _labelled_here(self) -> Iterator[Example]:
        # A CSV file loses the spaces around a class's name, so this restores them.
        spaced = {name.strip(): name for name in self.given.classes}
        for picture, label in self._teaching():
            if picture.read:
                label = label if label in self.given.classes else spaced.get(label, label)
                yield example_of(
                    self.pictures.whole(picture), label, self.labels.weights[picture.key]
                )

    def _digest(self) -> str:
        """A digest of the inputs that decide the answers, to tell whether a check still applies."""
        return digest(
            (self.pictures.digest, self._weights, self.model.reader.wanted, self._choices),
            [(each.content, each.label) for each in (*self.given.examples, *self.given.outsiders)],
            sorted((as_text(picture.key), label) for picture, label in self._teaching()),
            [(as_text(each.key), each.stamp) for each in self.pictures.ordinary],
        )
