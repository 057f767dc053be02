"""The record in a sorted folder, which tells mbtool's own guesses from the user's labels."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from mbtool.errors import MbtoolError
from mbtool.images.reference import Label
from mbtool.io.files import damaged, file_digest

RECORD = ".mbtool-sorted.jsonl"
REVIEW, UNKNOWN = "_review", "_unknown"


class Reason(NamedTuple):
    """Why a file lies in its folder. Earlier releases left that unrecorded."""

    # A "label" was given to mbtool, and "by hand" is a file that the user put there.
    kind: Literal["label", "by hand", "guess", "unrecorded"] = "unrecorded"
    confidence: float = 0.0  # of a guess
    weight: float | None = 0.0  # of a label as evidence, or None for an ordinary example

    @property
    def is_label(self) -> bool:
        return self.kind in ("label", "by hand")

    @classmethod
    def of(cls, label: Label) -> "Reason":
        if label.is_guess:
            return cls("guess", round(label.confidence, 6))
        return cls("label", weight=label.recorded_weight)

    def applied_to(self, label: Label) -> Label:
        """The reverse of `of`, for a label that was read from the name of a folder."""
        if not self.is_label:
            return label._replace(origin="guessed", confidence=self.confidence)
        if label.name == UNKNOWN and self.kind == "label":
            return Label.weighing(label.image, "", self.weight or 0.0)
        return Label.weighing(label.image, label.name, self.weight)


CORRECTION = Reason("by hand", weight=0.0)  # whoever moves a sorted file has seen its answer


class Placed(NamedTuple):
    """A file that mbtool put into a sorted folder."""

    folder: str
    name: str
    source: str
    content: str  # the SHA-256 of the source
    is_link: bool
    reason: Reason = Reason()
    is_users: bool = False  # the user has since edited or renamed it, so it is never removed


class SortedFolder:
    """A sorted folder's record, held against the files that are there now."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.entries = {(each.folder, each.name): each for each in _entries_of(root / RECORD)}
        self._folders = {folder for folder, _ in self.entries}
        classes = self._folders - {REVIEW, UNKNOWN}
        self._vanished = {name for name in classes if not (root / name).exists()}
        self._by_content = defaultdict(list)
        for each in self.entries.values():
            self._by_content[each.content].append(each)

    def reason_for(self, path: Path) -> Reason | None:
        """Why the file lies where it does, or None if it has nothing to do with the sorting."""
        if not (folders := path.parent.relative_to(self.root).parts):
            return None
        named = self.entries.get((folders[0], path.relative_to(self.root / folders[0]).as_posix()))
        content = content_of_file(path)
        if named and named.content == content:
            return named.reason
        alike = self._by_content.get(content, [])
        is_new_folder = folders[0] not in self._folders
        # To rename a file or its whole folder is not to judge it.
        for each in sorted(alike, key=lambda each: each.reason.is_label):
            if each.folder in folders or (is_new_folder and each.folder in self._vanished):
                return each.reason
        if named and not alike:  # it was edited, or it is a link whose file holds a new picture
            is_still_labelled = named.reason.is_label and not path.is_symlink()
            return CORRECTION if is_still_labelled else Reason("guess")
        return None if is_new_folder and len(folders) > 1 and not alike else CORRECTION


def with_origins(labels: Iterable[Label]) -> list[Label]:
    """The labels, of which any that lies in a sorted folder gets the origin in its record."""

    @cache
    def sorted_around(folder: Path) -> SortedFolder | None:
        if os.path.lexists(folder / RECORD):
            return SortedFolder(folder)
        return sorted_around(folder.parent) if folder.parent != folder else None

    def as_recorded(label: Label) -> Label:
        path = Path(label.image.path)
        around = sorted_around(folder := real(path.parent))
        reason = around.reason_for(folder / path.name) if around else None
        return reason.applied_to(label) if reason else label

    real = cache(lambda folder: Path(os.path.realpath(folder)))
    return list(map(as_recorded, labels))


def content_of_file(path: Path) -> str:
    """The file's SHA-256, or nothing if it cannot be read."""
    with suppress(OSError):
        return file_digest(path) if path.is_file() else ""
    return ""


def _entries_of(record: Path) -> Iterator[Placed]:
    try:
        lines = record.read_bytes().splitlines() if os.path.lexists(record) else []
    except OSError as error:
        raise damaged(record, error, "Restore it from a copy.") from error
    for number, line in enumerate(lines, 1):
        try:
            yield msgspec.convert(json.loads(line), Placed)
        except (ValueError, RecursionError, msgspec.ValidationError) as error:
            # An interruption may cut the last line short, before its file is made.
            if line.strip() and (number < len(lines) or b"\0" in line):
                raise MbtoolError(
                    f"{record}, line {number} is damaged, so guesses cannot be told from labels.",
                    "Restore it from a copy, or sort the images into a new folder.",
                ) from error
