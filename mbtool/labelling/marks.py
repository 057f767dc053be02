"""What the user has said of each image: the marks, their journal, and the changes to them."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from mbtool.errors import UsageError
from mbtool.images.journal import Entry, Journal, stamp_of
from mbtool.images.labels_file import LabelsFile, Mark
from mbtool.labelling.check import Conflict, PageCheck
from mbtool.labelling.folder import Folder, Picture
from mbtool.names import as_text, class_name, plain_spaces

MOST_CLASSES = 1000
LONGEST_NAME = 100


class Outdated(Conflict):
    """The image or its mark is no longer what the page saw, so trying again cannot help."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause, "Nothing was done: look again.")


class Change(NamedTuple):
    id: int
    mark: Mark | None
    was: Mark | None  # the mark that the browser tab expects to replace
    is_undoing: bool = False  # an undo may restore a verdict of a check that has ended

    @property
    def is_skip(self) -> bool:
        """Whether this is a skip or the undoing of one. Neither changes the classifier."""
        return all(each is None or each.how == "skipped" for each in (self.mark, self.was))


class Marks:
    """The labels file, held against the folder's pictures and the check."""

    def __init__(self, file: LabelsFile, folder: Folder, check: PageCheck) -> None:
        self.file, self.folder, self.check, self.journal = file, folder, check, Journal(file)
        self.replaced: set[str] = set()  # the keys of images replaced since they were marked
        # The old journal entries of replaced images that were marked again, for an undo to restore.
        self._before_review: dict[str, Entry] = {}

    def of(self, picture: Picture) -> Mark | None:
        return self.file.marks.get(picture.key)

    def standing(self, picture: Picture) -> Mark | None:
        """The picture's mark, unless that was given to an earlier picture in the same file."""
        return None if picture.key in self.replaced else self.of(picture)

    def label_of(self, picture: Picture) -> str | None:
        mark = self.standing(picture)
        return (mark and mark.label) or picture.given

    def marked(self) -> list[Picture]:
        return list(filter(None, map(self.folder.by_key.get, self.file.marks)))

    def labelled(self) -> list[Picture]:
        """The pictures that have a class, from the labels file or from --support."""
        by_id = {x.id: x for x in (*self.folder.examples, *self.marked()) if not x.is_gone}
        return list(filter(self.label_of, by_id.values()))

    def class_sizes(self) -> Counter[str]:
        # A class that only a name or a table of predictions gives has no picture here.
        given = self.folder.embedded.given
        guessed = (each.name for each in given.examples.labels if each.is_guess)
        sizes = Counter(dict.fromkeys([*guessed, *given.names.vectors], 0))
        sizes.update(filter(None, map(self.label_of, self.labelled())))
        return sizes

    def teaching(self) -> list[tuple[Picture, Mark]]:
        """The marks that the classifier learns from. A verdict waits until its check has ended."""
        return [
            (picture, mark)
            for picture in self.marked()
            if (mark := self.standing(picture)) and mark.how != "skipped"
            if not (mark.how == "checked" and picture.key in self.check.weights)
            if not (mark.how == "confirmed" and mark.label == picture.given)
        ]

    def wanted_by(
        self, pairs: Sequence[tuple[Picture, Change]], confirmed: bool
    ) -> dict[str, Mark | None]:
        """The marks that these changes ask for, by key. It refuses them all if one is amiss."""
        given = self.folder.embedded.given.examples.classes
        wanted = {x.key: _valid_mark(x, change, self.of(x), given) for x, change in pairs}
        if (
            len({x.label for x in (self.file.marks | wanted).values() if x and x.label})
            > MOST_CLASSES
        ):
            cause = f"That would make more than {MOST_CLASSES:,} classes."
            raise UsageError(cause, "Merge some first.")
        _check_allowed(pairs, self.check, confirmed)
        return wanted

    def write(
        self, wanted: Mapping[str, Mark | None], pairs: Sequence[tuple[Picture, Change]]
    ) -> None:
        before, reviewed = {x: self.file.marks.get(x) for x in wanted}, self.replaced & {*wanted}
        undone = {picture.key for picture, change in pairs if change.is_undoing} - reviewed
        earlier = ((key, self._before_review.get(key)) for key in undone)
        unreviewed = {key: entry for key, entry in earlier if entry and entry.mark == wanted[key]}
        # A replaced image's weight as evidence defaults to 0, since only the old picture was drawn.
        self.file.update(wanted, dict.fromkeys(reviewed, 0.0) | self.check.weights)
        self._before_review |= {key: self.journal.entries[key] for key in reviewed}
        self.journal.record(wanted, before)
        self.journal.keep(unreviewed)
        self.replaced = (self.replaced - reviewed) | {*unreviewed}

    def rename_dormant(self, old: str, new: str) -> None:
        """Rename a class in the marks of replaced and missing images, which may come back."""
        renamed = {
            key: mark._replace(label=new)
            for key, mark in self.file.marks.items()
            if mark.label == old and (key in self.replaced or not stamp_of(key))
        }
        if renamed:
            self.file.update(renamed, {})
            self.journal.relabel(renamed)

    def follow_undone_renaming(self, changes: Sequence[Change]) -> None:
        """An undo that gives a whole class another name takes its dormant marks along."""
        moves = {(x.was and x.was.label, x.mark and x.mark.label) for x in changes if x.is_undoing}
        if len(moves) == 1:
            ((old, new),) = moves
            if old and new and old not in self.class_sizes():
                self.rename_dormant(old, new)

    def lost(self) -> dict[str, Mark | None]:
        """The marks that have vanished from the labels file, by each image's key."""
        return {key: x.mark for key, x in self.journal.lost().items() if key in self.folder.by_key}

    def settle_lost(self, restore: bool) -> None:
        lost, entries = self.lost(), self.journal.entries
        if restore:
            self.file.update(
                lost, {key: x for key in lost if (x := entries[key].weight) is not None}
            )
        else:
            self.journal.record(lost, before={})

    def take_in_edits(self) -> None:
        """Catch up with changes to the labels file or the folder that the page did not make."""
        self.journal.follow_moves({each.key: each.stamp for each in self.folder.listed})
        marked = self.marked()
        self.journal.take_in_edits(each.key for each in marked)
        self.replaced = {x.key for x in marked if self.journal.is_replaced(x.key, x.stamp)}


def _valid_mark(
    picture: Picture, change: Change, now: Mark | None, given: Collection[str]
) -> Mark | None:
    mark, name = change.mark, as_text(Path(picture.path).name)
    if picture.is_gone or (picture.in_folder and stamp_of(picture.path) != picture.stamp):
        raise Outdated(f"{name} has been replaced or removed.")
    if change.was != now:
        raise Outdated(f"{name} was changed in another tab, or in the labels file.")
    if mark and picture.given and not (mark.label and Path(picture.path).is_file()):
        cause = f"{name} is labelled '{picture.given}' in the examples that you started with."
        raise UsageError(cause, "Change it there.")
    if not mark or mark.how in ("none", "skipped"):
        return mark and Mark("", mark.how)
    label = mark.label if mark.label in given else plain_spaces(class_name(mark.label))
    if (mark.how != "checked" and not label) or len(label) > LONGEST_NAME or "\0" in label:
        raise UsageError("That cannot name a class.", f"Use 1 to {LONGEST_NAME} characters.")
    return Mark(label, mark.how)


def is_verdict(picture: Picture, change: Change, check: PageCheck) -> bool:
    """Whether the change gives or clears a verdict on an image in the check's sample."""
    return picture.key in check.weights and (not change.mark or change.mark.how == "checked")


def is_harmless(picture: Picture, change: Change) -> bool:
    """Whether it leaves the classifier as it is: a skip, or the keeping of a suspect label."""
    marks = change.mark, change.was
    labels = {each.label if each else picture.given for each in marks}
    is_kept = any(each and each.how == "confirmed" for each in marks) and len(labels) == 1
    return change.is_skip or is_kept


def _check_allowed(
    changes: Sequence[tuple[Picture, Change]], check: PageCheck, confirmed: bool
) -> None:
    """Refuse changes that would disturb an open check, or a finished one unless `confirmed`."""
    for picture, change in changes:
        is_in_sample = picture.key in check.weights
        if is_harmless(picture, change) and not is_in_sample:
            continue
        if not is_verdict(picture, change, check):
            check.refuse_while_open()
        if change.is_skip and is_in_sample:
            continue
        if change.mark and change.mark.how == "checked" and not (is_in_sample or change.is_undoing):
            raise Conflict("That image is in no check that is under way.", "Nothing was done.")
        if check.weights and not (check.is_open or confirmed):
            raise Conflict("That would alter a finished check.", "Nothing was done: try again.")
