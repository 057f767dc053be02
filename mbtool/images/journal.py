"""A second record of each mark, and of the picture that it was given to.

A spreadsheet that has the labels file open may save its own, older copy over it. The journal shows
which marks were lost that way, so that they can be restored.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from mbtool.images.labels_file import LabelsFile, Mark, key_of
from mbtool.io.files import append_to, atomic_file, file_digest
from mbtool.names import as_text, from_text

Stamp = tuple[int, int]  # a file's size, and when it was last written


class Entry(Struct):
    path: str  # relative to the labels file's folder
    mark: Mark | None
    earlier: list[Mark | None]  # what the file held for this image before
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
            with suppress(msgspec.MsgspecError):  # a killed process may leave half a line
                entry = msgspec.json.decode(line, type=Entry)
                self.entries[key_of(self._folder / from_text(entry.path))] = entry
        # Writing it afresh drops such a half line, which would garble the next entry.
        if self.path.exists():
            with atomic_file(self.path) as draft:
                draft.write_bytes(msgspec.json.Encoder().encode_lines(self.entries.values()))

    def lost(self) -> dict[str, Entry]:
        """The entries whose mark has vanished from the labels file, or gone back to an old one."""
        marks = self.labels.marks
        return {
            key: entry
            for key, entry in self.entries.items()
            if entry.mark != marks.get(key) in (None, *entry.earlier)
        }

    def record(self, keys: Iterable[str], before: Mapping[str, Mark | None]) -> None:
        """Record these images' marks from the labels file, with each image's present digest.

        Each entry keeps every earlier mark, so that `lost` can recognise an older copy of the file.
        `before` holds those that the page has just replaced.
        """
        new = {}
        for key in keys:
            earlier = [*last.earlier, last.mark] if (last := self.entries.get(key)) else []
            earlier = list(dict.fromkeys([*earlier, *([before[key]] if key in before else [])]))
            path, stamp = as_text(os.path.relpath(key, self._folder)), stamp_of(key)
            mark, weight = self.labels.marks.get(key), self.labels.weights.get(key)
            new[key] = Entry(path, mark, earlier, weight, _digest_of(key), stamp)
        self.keep(new)

    def relabel(self, marks: Mapping[str, Mark]) -> None:
        """Record new marks for the pictures that were marked, whatever their files now hold."""
        known = ((key, self.entries[key]) for key in marks if key in self.entries)
        self.keep({k: replace(x, mark=marks[k], earlier=[*x.earlier, x.mark]) for k, x in known})

    def keep(self, new: Mapping[str, Entry]) -> None:
        if new:
            append_to(self.path, msgspec.json.Encoder().encode_lines(new.values()))
            self.entries |= new

    def take_in_edits(self, keys: Iterable[str]) -> None:
        """Record the marks of these images that the user has edited in the labels file itself."""
        lost, known = self.lost(), {key: entry.mark for key, entry in self.entries.items()}
        edited = (x for x in keys if x not in lost and self.labels.marks.get(x) != known.get(x))
        self.record(edited, before={})

    def follow_moves(self, stamps: Mapping[str, Stamp | None]) -> None:
        """Give each mark whose file is gone to the unmarked one, among these, of the same bytes."""
        marks, gone = self.labels.marks, defaultdict[tuple[int, str], list[str]](list)
        for key, entry in self.entries.items():
            if (
                key in marks
                and key not in stamps
                and entry.stamp
                and entry.picture
                and not stamp_of(key)
            ):
                gone[entry.stamp[0], entry.picture].append(key)
        sizes, places = {size for size, _ in gone}, {}
        for key, stamp in stamps.items() if gone else ():
            if (
                stamp
                and stamp[0] in sizes
                and key not in marks
                and (same := gone[stamp[0], _digest_of(key) or ""])
            ):
                places[same.pop()] = key
        if places:
            self.labels.move(places)
            self.record([*places, *places.values()], before={})

    def is_replaced(self, key: str, stamp: Stamp | None) -> bool:
        """Whether the image's file now holds a different picture from the one that was marked."""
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
