"""Copies of images in a folder per class. A user's file is never moved, changed or replaced."""

import itertools
import json
import logging
import os
import re
import shutil
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from mbtool.data.names import as_text, from_text
from mbtool.errors import MbtoolError, UsageError
from mbtool.files import atomic_file, digest, file_digest, lock_if_possible

REVIEW, UNKNOWN = "_review", "_unknown"
FOLDER_OF_DECISION = {"review": REVIEW, "unknown": UNKNOWN}
RECORD = ".mbtool-sorted.jsonl"
LONGEST_NAME = 150  # bytes, which leaves room for a number and a draft's suffix
# What some system refuses in a name, hides, or drops from its end.
UNSAFE = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|]|^[. ]|[. ]$')
DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)

log = logging.getLogger(__name__)


class Placed(NamedTuple):
    """A file of mbtool's making."""

    folder: str
    name: str
    source: str
    content: str  # the SHA-256 of the source
    is_link: bool


def check_apart(folder: Path, inputs: Iterable[str | os.PathLike[str]], what: str) -> None:
    """Or the next run would take the copies for input."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file.", "Name a folder to sort into.")
    target = folder.resolve()
    for given in map(Path, inputs):
        places = (given.resolve(), given.parent.resolve() / given.name)
        if any(x.is_relative_to(target) or target.is_relative_to(x) for x in places):
            raise UsageError(
                f"{as_text(folder)} and {as_text(given)} lie one within the other, and the second "
                f"is among the {what}.",
                "Sort into a folder beside them.",
            )


def folder_names(classes: Iterable[str]) -> dict[str, str]:
    """A folder for each class: its own name where it can be, and distinct even without case."""
    names, taken = {}, {REVIEW, UNKNOWN}
    for label in sorted(classes, key=lambda label: (bool(UNSAFE.search(label)), label)):
        name = _shortened(UNSAFE.sub("_", label))
        if name != label or DEVICE.fullmatch(name) or _folded(name) in taken:
            name = f"{name.replace('.', '_')}-{digest(label)[:6]}"
        names[label] = name
        taken.add(_folded(name))
    return names


def sort_files(
    root: Path, wanted: Mapping[str, str], labelled: Mapping[str, str], link: bool
) -> Counter[str]:
    """Both mappings go from paths to folders. It returns how many images each folder was given.

    `labelled` holds the user's own labels, which overrule any answer for the same image.
    """
    sources = {Path(from_text(path)).absolute(): folder for path, folder in wanted.items()}
    check_apart(root, sources, "queries")
    for gone in [source for source in sources if not source.is_file()]:
        log.warning("%s is no file, and is not sorted.", as_text(gone))
        del sources[gone]
    files = {Path(from_text(path)): folder for path, folder in labelled.items()}
    taught = {file_digest(path): folder for path, folder in files.items()}
    root.mkdir(parents=True, exist_ok=True)
    with lock_if_possible(root / f"{RECORD}.lock"):
        record = Record(root)
        contents = {source: file_digest(source) for source in sources}
        places = {source: taught.get(contents[source], each) for source, each in sources.items()}
        for folder in set(places.values()):
            if os.path.lexists(root / folder) and not (root / folder).is_dir():
                raise MbtoolError(f"{root / folder} is in a folder's way.", "Move it elsewhere.")
        current = {record.place(x, contents[x], folder, link) for x, folder in places.items()}
        folders = {contents[source]: folder for source, folder in places.items()} | taught
        paths, in_use = set(map(str, sources)), {x.parent.resolve() / x.name for x in files}

        def is_outdated(placed: Placed) -> bool:
            """Not if it may be an image's only copy, nor if one of the user's labels names it."""
            if (root / placed.folder).resolve() / placed.name in in_use:
                return False
            is_replaced = placed.source in paths and (placed.is_link or placed.content in folders)
            return is_replaced or folders.get(placed.content, placed.folder) != placed.folder

        record.remove(filter(is_outdated, record.unchanged - current))
    return Counter(places.values())


class Record:
    """Each file is written down before it is made, so that an interruption orphans none."""

    def __init__(self, root: Path) -> None:
        self.root, self.path = root, root / RECORD
        self.unchanged = {each for each in self._listed() if self._is_unchanged(each)}
        self._by_content = defaultdict(list)
        for each in sorted(self.unchanged):
            self._by_content[each.folder, each.content, each.is_link].append(each)
        self._rewrite()

    def place(self, source: Path, content: str, folder: str, link: bool) -> Placed:
        alike = self._by_content[folder, content, link]
        for earlier in sorted(alike, key=lambda each: each.source != str(source)):
            if not link or earlier.source == str(source):
                alike.remove(earlier)
                return earlier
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
            (self.root / each.folder / each.name).unlink(missing_ok=True)
            self.unchanged.remove(each)
            with suppress(OSError):  # unless that has emptied it
                (self.root / each.folder).rmdir()
        self._rewrite()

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
    stem, suffix = _shortened(Path(name).stem), Path(name).suffix
    yield stem + suffix
    yield from (f"{stem}-{number}{suffix}" for number in itertools.count(2))


def _shortened(name: str) -> str:
    fits = len(os.fsencode(name)) <= LONGEST_NAME
    return name if fits else os.fsencode(name)[:LONGEST_NAME].decode(errors="ignore")


def _folded(name: str) -> str:
    return unicodedata.normalize("NFD", name).casefold()
