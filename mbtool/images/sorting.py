"""Copies of images in a folder per class. A user's file is never moved, changed or replaced."""

import logging
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from pathlib import Path
from typing import NamedTuple

from mbtool.errors import MbtoolError, UsageError
from mbtool.images.reference import Label
from mbtool.images.sorted_files import SortedFiles, shortened
from mbtool.images.sorted_record import RECORD, REVIEW, UNKNOWN, Placed, Reason
from mbtool.io import privacy
from mbtool.io.files import digest, file_digest, lock_if_possible
from mbtool.names import as_text, some_of

# What an answer is named in place of its class, by its decision. No class has a NUL in its name.
NAME_OF_DECISION = {"review": "\0review", "unknown": "\0unknown"}
ASIDE = {NAME_OF_DECISION["review"]: REVIEW, NAME_OF_DECISION["unknown"]: UNKNOWN}
# What some system refuses in a name, hides, or drops from its end.
UNSAFE = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|]|^[. ]|[. ]$')
DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)

log = logging.getLogger(__name__)


class Destination(NamedTuple):
    folder: str
    reason: Reason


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


def sort_images(
    root: Path, classes: Iterable[str], labels: Sequence[Label], taught: Sequence[Label], link: bool
) -> dict[str, int]:
    """Put each image of `labels` into its class's folder, and count the images by folder.

    The labels in `taught` only correct the guesses of earlier sorts.
    """
    if any(each.image.box for each in labels):
        raise UsageError(
            "Parts of images cannot be sorted, since one file may hold several classes.",
            "Write the answers as a table, with --csv.",
        )
    names = {*classes, *(each.name for each in labels)} - {"", *ASIDE}
    folders_by_name = folder_names(names) | {"": UNKNOWN} | ASIDE

    def destination_of(label: Label) -> Destination:
        return Destination(folders_by_name[label.name], Reason.of(label))

    wanted = {Path(each.image.path).absolute(): destination_of(each) for each in labels}
    labelled = {Path(each.image.path): destination_of(each) for each in taught}
    check_apart(root, wanted, "queries")
    for source in list(wanted):
        privacy.note(source)  # another process may have read it
        if not source.is_file():
            log.warning("%s is no file, and is not sorted.", as_text(source))
            del wanted[source]
    privacy.make_folder(root)
    with lock_if_possible(root / f"{RECORD}.lock"):
        folders = _sort(SortedFiles(root), wanted, labelled, link)
    if elsewhere := [as_text(x) for x, folder in folders.items() if folder != wanted[x].folder]:
        log.warning(
            "These stay where you have put their copies, by hand or by an earlier label: %s. To "
            "teach that, give them labels. To undo it, delete the copies.",
            some_of(elsewhere),
        )
    return dict(sorted(Counter(folders.values()).items()))


def _sort(
    files: SortedFiles,
    wanted: Mapping[Path, Destination],
    labelled: Mapping[Path, Destination],
    link: bool,
) -> dict[Path, str]:
    """Bring the folder up to date, and return where each image of `wanted` now lies."""
    contents = {source: file_digest(source) for source in wanted}
    taught = {file_digest(path): each for path, each in labelled.items()}
    taught |= {contents[source]: each for source, each in wanted.items() if each.reason.is_label}
    by_user = files.put_by_user({source.stat().st_size for source in wanted})
    places, moved = _overruled(wanted, contents, by_user, files.unchanged)
    for needed in {files.root / each.folder for each in places.values()}:
        if os.path.lexists(needed) and not needed.is_dir():
            raise MbtoolError(f"{needed} is in a folder's way.", "Move it elsewhere.")
    # An image that has a copy keeps one, since its original may be deleted on the strength of it.
    copied = {each.content for each in files.unchanged if not each.is_link}
    current = set()
    for source, (folder, reason) in places.items():
        is_link = link and contents[source] not in copied
        entry = Placed(folder, source.name, str(source), contents[source], is_link, reason)
        current.add(files.place(entry, source))
    in_use = {x.parent.resolve() / x.name for x in labelled}
    others = {
        x
        for x in files.unchanged - current
        if (files.root / x.folder).resolve() / x.name not in in_use
    }
    successors = {(x.content, x.folder, x.is_link) for x in current}
    successors |= {(contents[x], moved[x], by_user[contents[x]][1].is_symlink()) for x in moved}
    files.remove(_superseded(others, contents, successors, taught.keys()))
    files.remove(_corrected(files, others & files.unchanged, taught))
    for warning in _warnings(files.unchanged, current, contents, link):
        log.warning("%s", warning)
    return {source: each.folder for source, each in places.items()} | moved


def _overruled(
    wanted: Mapping[Path, Destination],
    contents: Mapping[Path, str],
    by_user: Mapping[str, tuple[str, Path]],
    earlier: Iterable[Placed],
) -> tuple[dict[Path, Destination], dict[Path, str]]:
    """Where to place each image, and the folders of those that the user has placed already.

    A guess yields to the user's own file, and to a label by which the image was sorted before.
    """
    labels = [each for each in sorted(earlier, key=str) if each.reason.is_label]
    of_content = {each.content: each for each in labels}
    of_file = {(each.content, Path(each.source)): each for each in labels}
    places, moved = {}, {}
    for source, destination in wanted.items():
        content, is_guess = contents[source], not destination.reason.is_label
        if content in by_user and (is_guess or by_user[content][0] == destination.folder):
            moved[source] = by_user[content][0]
        elif is_guess and (label := of_file.get((content, source), of_content.get(content))):
            places[source] = Destination(label.folder, label.reason)
        else:
            places[source] = destination
    return places, moved


def _superseded(
    others: Iterable[Placed],
    contents: Mapping[Path, str],
    successors: Set[tuple[str, str, bool]],
    taught: Set[str],
) -> Iterator[Placed]:
    """The earlier copies and links whose own image has just been sorted anew, or was renamed.

    Only a copy succeeds a copy, and only a label takes a labelled image out of its folder.
    `successors` has the content and folder of each file just sorted, and whether it is a link.
    """
    now_sorted = {content for content, _, _ in successors}
    now_copied = {content for content, _, is_link in successors if not is_link}
    now_in = {(content, folder) for content, folder, _ in successors}
    for placed in others:
        source, content = Path(placed.source), placed.content
        shows_another = placed.is_link and contents.get(source, content) != content
        is_its_turn = source in contents or not source.exists()
        keeps_file = content in (now_sorted if placed.is_link else now_copied)
        keeps_label = (
            not placed.reason.is_label or content in taught or (content, placed.folder) in now_in
        )
        if shows_another or (is_its_turn and keeps_file and keeps_label):
            yield placed


def _corrected(
    files: SortedFiles, others: Iterable[Placed], taught: Mapping[str, Destination]
) -> Iterator[Placed]:
    """Place anew each earlier guess that a label contradicts, and yield its old entry."""
    for placed in sorted(others, key=str):
        label = taught.get(placed.content)
        if label and label.folder != placed.folder and placed.reason.kind == "guess":
            original = Path(placed.source) if placed.is_link else files.path_of(placed)
            files.place(placed._replace(folder=label.folder, reason=label.reason), original)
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
