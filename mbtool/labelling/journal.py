"""Each mark as the page last knew it, and the picture that it was given to.

A spreadsheet that has the labels file open saves its own, older copy over it. The journal knows
what that has lost.
"""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from mbtool.files import atomic_file, file_digest
from mbtool.labelling.labels_file import LabelsFile, Mark, key_of
from mbtool.names import as_text, from_text

Stamp = tuple[int, int]  # a file's size, and when it was last written


class Entry(Struct):
    path: str  # from the labels file's folder
    mark: Mark | None
    earlier: list[Mark | None]  # what the file held for this image before the page changed it
    weight: float | None
    picture: str | None  # the SHA-256 of the image's file
    stamp: Stamp | None
    format_version: int = 1


def stamp_of(path: str) -> Stamp | None:
    with suppress(OSError, ValueError):
        status = os.stat(path)  # noqa: PTH116 (Path is slow)
        return status.st_size, status.st_mtime_ns
    return None


class Journal:
    def __init__(self, labels: LabelsFile) -> None:
        self.labels, self.path = labels, labels.beside("journal.jsonl")
        self.entries: dict[str, Entry] = {}  # by each image's key
        self._folder = labels.path.parent.resolve()
        for line in self.path.read_bytes().splitlines() if self.path.exists() else ():
            with suppress(msgspec.MsgspecError):  # cut short by a kill
                entry = msgspec.json.decode(line, type=Entry)
                self.entries[key_of(self._folder / from_text(entry.path))] = entry
        if self.entries:
            with atomic_file(self.path) as draft:
                draft.write_bytes(msgspec.json.Encoder().encode_lines(self.entries.values()))

    def lost(self) -> dict[str, Entry]:
        """The changes that the file has lost: it now has nothing, or an earlier mark."""
        marks = self.labels.marks
        return {
            key: entry
            for key, entry in self.entries.items()
            if entry.mark != marks.get(key) in (None, *entry.earlier)
        }

    def record(self, keys: Iterable[str], before: Mapping[str, Mark | None]) -> None:
        """Take what the file now says of these images, for their pictures as they now are."""
        new = {}
        for key in keys:
            earlier = self.entries[key].earlier if key in self.entries and key in before else []
            earlier = list(dict.fromkeys([*earlier, *([before[key]] if key in before else [])]))
            path, stamp = as_text(os.path.relpath(key, self._folder)), stamp_of(key)
            mark, weight = self.labels.marks.get(key), self.labels.weights.get(key)
            new[key] = Entry(path, mark, earlier, weight, _digest_of(key), stamp)
        self.keep(new)

    def keep(self, new: Mapping[str, Entry]) -> None:
        if new:
            with self.path.open("ab") as file:
                file.write(msgspec.json.Encoder().encode_lines(new.values()))
            self.entries |= new

    def take_in_edits(self, keys: Iterable[str]) -> None:
        """Of these images, the marks that the user has written into the file."""
        lost, known = self.lost(), {key: entry.mark for key, entry in self.entries.items()}
        edited = (x for x in keys if x not in lost and self.labels.marks.get(x) != known.get(x))
        self.record(edited, before={})

    def is_replaced(self, key: str, stamp: Stamp | None) -> bool:
        """Whether the file holds another picture than when it was marked."""
        entry = self.entries.get(key)
        if not (entry and entry.picture and stamp) or entry.stamp == stamp:
            return False
        if is_same := _digest_of(key) == entry.picture:
            entry.stamp = stamp
        return not is_same


def _digest_of(path: str) -> str | None:
    with suppress(OSError):
        return file_digest(Path(path)) if Path(path).is_file() else None
    return None
