"""Copies of images in a folder per class. A user's file is never moved, changed or replaced."""

import logging
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Set
from pathlib import Path
from typing import NamedTuple

from mbtool.errors import MbtoolError, UsageError
from mbtool.files import digest, file_digest, lock_if_possible
from mbtool.inference.sorted_files import RECORD, Placed, Record, shortened
from mbtool.names import as_text, from_text, some_of

REVIEW, UNKNOWN = "_review", "_unknown"
FOLDER_OF_DECISION = {"review": REVIEW, "unknown": UNKNOWN}
# What some system refuses in a name, hides, or drops from its end.
UNSAFE = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|]|^[. ]|[. ]$')
DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)

log = logging.getLogger(__name__)


class Destination(NamedTuple):
    folder: str
    is_label: bool  # if False it is only a prediction, which a copy that the user moved overrules


def check_apart(folder: Path, inputs: Iterable[str | os.PathLike[str]], what: str) -> None:
    """Refuse a folder that overlaps the inputs: the next run would take the copies for input."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file.", "Name a folder.")
    target = folder.resolve()
    for given in map(Path, inputs):
        places = (given.resolve(), given.parent.resolve() / given.name)
        if any(x.is_relative_to(target) or target.is_relative_to(x) for x in places):
            raise UsageError(
                f"{as_text(folder)} and {as_text(given)} lie one within the other, and the second "
                f"is among the {what}.",
                "Name a folder beside them.",
            )


def folder_names(classes: Iterable[str]) -> dict[str, str]:
    """A folder for each class: its own name where it can be, and distinct even without case."""
    names, taken = {}, {REVIEW, UNKNOWN}
    for label in sorted(classes, key=lambda label: (bool(UNSAFE.search(label)), label)):
        name = shortened(UNSAFE.sub("_", label))
        if name != label or DEVICE.fullmatch(name) or _folded(name) in taken:
            name = f"{name.replace('.', '_')}-{digest(label)[:6]}"
        names[label] = name
        taken.add(_folded(name))
    return names


def sort_files(
    root: Path, wanted: Mapping[str, Destination], labelled: Mapping[str, str], link: bool
) -> Counter[str]:
    """Sort the files in `wanted`, and return how many images each folder was given.

    Both mappings are keyed by path. `labelled` has the folder of each file that the user labelled.
    """
    sources = {Path(from_text(path)).absolute(): each for path, each in wanted.items()}
    check_apart(root, sources, "queries")
    for gone in [source for source in sources if not source.is_file()]:
        log.warning("%s is no file, and is not sorted.", as_text(gone))
        del sources[gone]
    files = {Path(from_text(path)): folder for path, folder in labelled.items()}
    root.mkdir(parents=True, exist_ok=True)
    with lock_if_possible(root / f"{RECORD}.lock"):
        record, contents = Record(root), {source: file_digest(source) for source in sources}
        by_user = record.put_by_user({source.stat().st_size for source in sources})
        places, moved = {}, {}
        for source, (folder, is_label) in sources.items():
            theirs = by_user.get(contents[source])
            if theirs and (theirs == folder or not is_label):
                moved[source] = theirs
            else:
                places[source] = folder
        for folder in set(places.values()):
            if os.path.lexists(root / folder) and not (root / folder).is_dir():
                raise MbtoolError(f"{root / folder} is in a folder's way.", "Move it elsewhere.")
        current = {record.place(x, contents[x], folder, link) for x, folder in places.items()}
        taught = {file_digest(path): folder for path, folder in files.items()}
        others = record.unchanged - current
        in_use = {x.parent.resolve() / x.name for x in files}
        unnamed = (x for x in others if (root / x.folder).resolve() / x.name not in in_use)
        record.remove(_superseded(unnamed, contents, places | moved, taught))
        for warning in _warnings(record.unchanged, current, contents, link):
            log.warning("%s", warning)
    if elsewhere := [as_text(x) for x, folder in moved.items() if folder != sources[x].folder]:
        log.warning(
            "These stay where you have put their copies: %s. To teach that, give them labels.",
            some_of(elsewhere),
        )
    return Counter((places | moved).values())


def _superseded(
    others: Iterable[Placed],
    contents: Mapping[Path, str],
    places: Mapping[Path, str],
    taught: Mapping[str, str],
) -> Iterator[Placed]:
    """The earlier copies and links that can be removed. An image's only copy is never one."""
    folders = {**taught, **{contents[source]: folder for source, folder in places.items()}}
    sorted_now = set(contents.values())
    for placed in others:
        source = Path(placed.source)
        is_elsewhere = folders.get(placed.content, placed.folder) != placed.folder
        has_successor = placed.content in sorted_now and (source in contents or not source.exists())
        if is_elsewhere or has_successor or (placed.is_link and source in contents):
            yield placed


def _warnings(
    kept: Set[Placed], current: Set[Placed], contents: Mapping[Path, str], link: bool
) -> Iterator[str]:
    def is_outdated(placed: Placed) -> bool:
        source = Path(placed.source)
        return (
            not source.is_file() or (contents.get(source) or file_digest(source)) != placed.content
        )

    if outdated := sorted(f"{x.folder}/{x.name}" for x in kept - current if is_outdated(x)):
        yield (
            f"{len(outdated)} sorted files are of images that have since been replaced or removed. "
            f"They are kept, and you may delete them: {as_text(some_of(outdated))}."
        )
    if copies := link and sum(not each.is_link for each in current):
        yield f"{copies} images were sorted as copies before, and stay so."


def _folded(name: str) -> str:
    return unicodedata.normalize("NFD", name).casefold()
