"""A change to one image's mark, and whether it may be made."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from mbtool.errors import UsageError
from mbtool.inference.support import Support
from mbtool.labelling.check import Conflict, PageCheck
from mbtool.labelling.journal import stamp_of
from mbtool.labelling.labels_file import Mark
from mbtool.labelling.pictures import Picture
from mbtool.names import as_text, class_name, plain_spaces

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


def valid_mark(picture: Picture, change: Change, now: Mark | None, given: Support) -> Mark | None:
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
    label = mark.label if mark.label in given.classes else plain_spaces(class_name(mark.label))
    if (mark.how != "checked" and not label) or len(label) > LONGEST_NAME or "\0" in label:
        raise UsageError("That cannot name a class.", f"Use 1 to {LONGEST_NAME} characters.")
    return Mark(label, mark.how)


def is_verdict(picture: Picture, change: Change, check: PageCheck) -> bool:
    """Whether the change gives or clears a verdict on an image in the check's sample."""
    return picture.key in check.weights and (not change.mark or change.mark.how == "checked")


def check_allowed(
    changes: Sequence[tuple[Picture, Change]], check: PageCheck, confirmed: bool
) -> None:
    """Refuse changes that would disturb an open check, or a finished one unless `confirmed`."""
    for picture, change in changes:
        is_in_sample = picture.key in check.weights
        if change.is_skip and not is_in_sample:
            continue
        if not is_verdict(picture, change, check):
            check.refuse_while_open()
        if change.is_skip and is_in_sample:
            continue
        if change.mark and change.mark.how == "checked" and not (is_in_sample or change.is_undoing):
            raise Conflict("That image is in no check that is under way.", "Nothing was done.")
        if check.weights and not (check.is_open or confirmed):
            raise Conflict("That would alter a finished check.", "Nothing was done: try again.")
