"""The record of the copies and links that mbtool has made in a sorted folder."""

import itertools
import json
import os
import shutil
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from mbtool.files import atomic_file, file_digest
from mbtool.images.folders import files_under, subfolders

RECORD = ".mbtool-sorted.jsonl"
LONGEST_NAME = 150  # bytes, which leaves room for a number and a draft's suffix


class Placed(NamedTuple):
    """A file of mbtool's making."""

    folder: str
    name: str
    source: str
    content: str  # the SHA-256 of the source
    is_link: bool


class Record:
    """The files that mbtool made. Each is recorded first, so an interruption orphans none."""

    def __init__(self, root: Path) -> None:
        self.root, self.path = root, root / RECORD
        self.unchanged = {each for each in self._listed() if self._is_unchanged(each)}
        self._by_content = defaultdict(list)
        for each in sorted(self.unchanged):
            self._by_content[each.folder, each.content].append(each)
        self._rewrite()

    def put_by_user(self, sizes: Collection[int]) -> dict[str, str]:
        """The folder of each file of those sizes that is not mbtool's, by its SHA-256."""
        own = {self.root / each.folder / each.name for each in self.unchanged}
        return {
            file_digest(path): folder.name
            for folder in subfolders(self.root)
            for path in files_under(folder)
            if path not in own and path.is_file() and path.stat().st_size in sizes
        }

    def place(self, source: Path, content: str, folder: str, link: bool) -> Placed:
        """Copy or link the source into the folder. An existing copy stays, even with `link`."""
        alike = self._by_content[folder, content]
        for earlier in sorted(alike, key=lambda each: each.source != str(source)):
            is_its_own = earlier.source == str(source)
            if earlier.is_link and is_its_own and not link:
                alike.remove(earlier)
                self._forget(earlier)
            elif is_its_own or (not earlier.is_link and Path(earlier.source).name == source.name):
                alike.remove(earlier)
                self.unchanged.remove(earlier)
                self.unchanged.add(kept := earlier._replace(source=str(source)))
                return kept
        (self.root / folder).mkdir(exist_ok=True)
        paths = (self.root / folder / name for name in _names_like(source.name))
        target = next(path for path in paths if not os.path.lexists(path))
        placed = Placed(folder, target.name, str(source), content, link)
        with self.path.open("a", encoding="ascii") as lines:
            print(json.dumps(placed), file=lines)
        if link:
            target.symlink_to(source)
        else:
            with atomic_file(target) as draft:
                shutil.copyfile(source, draft)
        self.unchanged.add(placed)
        return placed

    def remove(self, outdated: Iterable[Placed]) -> None:
        for each in list(outdated):
            self._forget(each)
            with suppress(OSError):  # the folder is removed only if it is now empty
                (self.root / each.folder).rmdir()
        self._rewrite()

    def _forget(self, placed: Placed) -> None:
        (self.root / placed.folder / placed.name).unlink(missing_ok=True)
        self.unchanged.remove(placed)

    def _listed(self) -> Iterator[Placed]:
        for line in self.path.read_bytes().splitlines() if self.path.exists() else ():
            with suppress(ValueError, msgspec.ValidationError):  # cut short by an interruption
                yield msgspec.convert(json.loads(line), Placed)

    def _is_unchanged(self, placed: Placed) -> bool:
        path = self.root / placed.folder / placed.name
        if any(Path(part).name != part or part in ("", "..") for part in placed[:2]):
            return False
        if path.is_symlink():
            return placed.is_link and str(path.readlink()) == placed.source
        return not placed.is_link and path.is_file() and file_digest(path) == placed.content

    def _rewrite(self) -> None:
        with atomic_file(self.path) as draft:
            draft.write_text("".join(json.dumps(each) + "\n" for each in sorted(self.unchanged)))


def _names_like(name: str) -> Iterator[str]:
    stem, suffix = shortened(Path(name).stem), Path(name).suffix
    yield stem + suffix
    yield from (f"{stem}-{number}{suffix}" for number in itertools.count(2))


def shortened(name: str) -> str:
    fits = len(os.fsencode(name)) <= LONGEST_NAME
    return name if fits else os.fsencode(name)[:LONGEST_NAME].decode(errors="ignore")
