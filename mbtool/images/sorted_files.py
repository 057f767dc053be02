"""The copies and links that mbtool has made in a sorted folder."""

import itertools
import json
import os
import shutil
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from mbtool.images.folders import files_under, subfolders
from mbtool.images.sorted_record import RECORD, Placed, SortedFolder, content_of_file
from mbtool.io import privacy
from mbtool.io.files import append_to, atomic_file, file_digest

LONGEST_NAME = 150  # bytes, which leaves room for a number and a draft's suffix


class SortedFiles:
    """The files that mbtool made. Each is recorded first, so an interruption orphans none."""

    def __init__(self, root: Path) -> None:
        self.root, self.path, found = root, root / RECORD, SortedFolder(root)
        self.unchanged = {each for each in found.entries.values() if self._is_unchanged(each)}
        self._by_content = defaultdict(list)
        for each in sorted(self.unchanged, key=_place_of):
            self._by_content[each.folder, each.content].append(each)
        own = set(map(self.path_of, self.unchanged))
        self._users = [
            (folder.name, path)
            for folder in subfolders(root)
            for path in files_under(folder)
            if path not in own and path.is_file()
        ]
        self._altered_guesses = list(self._guesses_among_the_users(found))
        self._rewrite()

    def path_of(self, placed: Placed) -> Path:
        return self.root / placed.folder / placed.name

    def put_by_user(self, sizes: Collection[int]) -> dict[str, tuple[str, Path]]:
        """The folder and path of each file of those sizes that is not mbtool's, by its SHA-256."""
        return {
            file_digest(path): (folder, path)
            for folder, path in self._users
            if path.stat().st_size in sizes
        }

    def place(self, wanted: Placed, original: Path) -> Placed:
        """Copy or link `original` as is wanted, under a free name. An existing copy stays one."""
        alike, name = self._by_content[wanted.folder, wanted.content], Path(wanted.source).name
        for earlier in sorted(alike, key=lambda each: each.source != wanted.source):
            is_its_own = earlier.source == wanted.source
            if earlier.is_link and is_its_own and not wanted.is_link:
                self._forget(earlier)
            elif is_its_own or (not earlier.is_link and Path(earlier.source).name == name):
                alike.remove(earlier)
                return self._kept(earlier, wanted, original)
        privacy.make_folder(folder := self.root / wanted.folder)
        target = next(folder / x for x in _names_like(name) if not os.path.lexists(folder / x))
        placed = wanted._replace(name=target.name)
        append_to(self.path, _line_of(placed).encode())
        if placed.is_link:
            target.symlink_to(original)
        else:
            with atomic_file(target, sources=[original]) as draft:
                shutil.copyfile(original, draft)
        self.unchanged.add(placed)
        return placed

    def remove(self, outdated: Iterable[Placed]) -> None:
        for each in list(outdated):
            self._forget(each)
            with suppress(OSError):  # the folder is removed only if it is now empty
                (self.root / each.folder).rmdir()
        self._rewrite()

    def _kept(self, earlier: Placed, wanted: Placed, original: Path) -> Placed:
        """A copy that serves two files stays that of the first, for as long as that one exists."""
        source = earlier.source if os.path.lexists(earlier.source) else wanted.source
        kept = earlier._replace(source=source, reason=wanted.reason)
        self.unchanged.remove(earlier)
        self.unchanged.add(kept)
        if not kept.is_link:
            privacy.restrict(self.path_of(kept), [original])
        return kept

    def _guesses_among_the_users(self, found: SortedFolder) -> Iterator[Placed]:
        """Entries for guesses that were edited or renamed, which must not pass for labels later."""
        are_all_in_place = self.unchanged == {*found.entries.values()}
        for folder, path in () if are_all_in_place else self._users:
            if (reason := found.reason_for(path)) and not reason.is_label:
                name, content = path.relative_to(self.root / folder), content_of_file(path)
                yield Placed(folder, name.as_posix(), "", content, False, reason, is_users=True)

    def _forget(self, placed: Placed) -> None:
        self.path_of(placed).unlink(missing_ok=True)
        self.unchanged.remove(placed)
        with suppress(ValueError):  # only the unclaimed entries of earlier sorts are there
            self._by_content[placed.folder, placed.content].remove(placed)

    def _is_unchanged(self, placed: Placed) -> bool:
        path = self.path_of(placed)
        if placed.is_users or any(Path(x).name != x or x in ("", "..") for x in _place_of(placed)):
            return False
        if path.is_symlink():
            return placed.is_link and str(path.readlink()) == placed.source
        return not placed.is_link and path.is_file() and file_digest(path) == placed.content

    def _rewrite(self) -> None:
        entries = sorted([*self.unchanged, *self._altered_guesses], key=_place_of)
        with atomic_file(self.path) as draft:
            draft.write_text("".join(map(_line_of, entries)))


def _place_of(placed: Placed) -> tuple[str, str]:
    return placed.folder, placed.name


def _line_of(placed: Placed) -> str:
    return json.dumps(placed) + "\n"


def _names_like(name: str) -> Iterator[str]:
    stem, suffix = shortened(Path(name).stem), Path(name).suffix
    yield stem + suffix
    yield from (f"{stem}-{number}{suffix}" for number in itertools.count(2))


def shortened(name: str) -> str:
    fits = len(os.fsencode(name)) <= LONGEST_NAME
    return name if fits else os.fsencode(name)[:LONGEST_NAME].decode(errors="ignore")
