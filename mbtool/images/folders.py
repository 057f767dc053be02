"""Finding a user's images in folders."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from mbtool.errors import MbtoolError, UsageError
from mbtool.images.reference import ImageRef, Label
from mbtool.io import privacy
from mbtool.names import as_text, class_name, some_of

LITTER = {"thumbs.db", "desktop.ini", "__macosx", "@eadir"}
IMAGE_SUFFIX = re.compile(r"\.(png|jpe?g|tiff?|bmp|gif|webp|avif|hei[cf]|p[bgp]m)$", re.I)
SPLIT_NAMES = {"train", "val", "valid", "validation", "test"}
# As a word, so that "oval" and "latest" stay classes.
SPLIT_WORD = re.compile(
    r"(?<![a-z])(train(ing)?|test(ing)?|e?val(id|idation|uation)?)(set|data|image|img)?s?(?![a-z])"
)


class Listing(NamedTuple):
    """The labels that one folder, archive, table or dictionary gives."""

    labels: list[Label]
    warnings: list[str]
    strays: Sequence[ImageRef] = ()  # files beside the class folders
    problem: MbtoolError | None = None  # why none of its files is of use
    root: Path = Path()  # that the files' paths start from
    is_table: bool = False
    splits: Mapping[str, str] | None = None  # of each class, if the folders give them


def files_under(path: Path) -> Iterator[Path]:
    """The files at or under a path, sorted, without hidden ones or file managers' litter."""
    return map(Path, file_names_under(path))


def file_names_under(path: str | os.PathLike[str]) -> Iterator[str]:
    """Like `files_under`, but yields strings, which is far quicker for many thousands."""
    # What is still to be visited, the next one last, with the folders above it. A file has None.
    waiting: list[tuple[str, frozenset[object] | None]] = [(str(Path(path)), frozenset())]
    while waiting:
        name, above = waiting.pop()
        if above is None or not (listed := _listed(name)):
            yield name  # if it is no file either, reading it will give the reason
        elif listed[0] not in above:  # a link can lead back up
            within = above | {listed[0]}
            waiting += [
                (
                    x.name if name == "." else x.path,
                    None if x.is_file(follow_symlinks=False) else within,
                )
                for x in reversed(listed[1])
            ]


def _listed(folder: str) -> tuple[object, list[os.DirEntry[str]]] | None:
    """The folder's identity under any path, and its entries, or None if it cannot be listed."""
    try:
        with os.scandir(folder) as listing:
            entries = sorted((x for x in listing if _is_wanted(x.name)), key=lambda x: x.name)
        status = Path(folder).stat()
    except (OSError, ValueError):
        return None
    privacy.note(folder)
    return (status.st_dev, status.st_ino or os.path.realpath(folder)), entries


def subfolders(folder: Path) -> list[Path]:
    return [entry for entry in _entries(folder) if entry.is_dir()]


def in_class_folders(root: Path, archive: Path | None = None) -> Listing:
    """List a folder's files, labelled by subfolder. Messages name `archive`, if it is given."""
    warnings = list(_check_not_splits(root, archive))
    privacy.note(root)
    labels, strays, empty = list[Label](), list[ImageRef](), []
    for entry in _entries(root):
        images = [ImageRef(path) for path in file_names_under(entry)]
        if not entry.is_dir():
            strays += images
        elif images:
            labels += [Label(image, class_name(entry.name)) for image in images]
        else:
            empty.append(repr(class_name(entry.name)))
    if empty:
        warnings.append(f"These class folders are empty, and are left out: {some_of(empty)}.")
    return Listing(labels, warnings, strays, root=root)


def _entries(folder: Path) -> list[Path]:
    names = (entry.name for entry in folder.iterdir())
    return [folder / name for name in sorted(names) if _is_wanted(name)]


def _is_wanted(name: str) -> bool:
    return name[0] != "." and name.lower() not in LITTER


def _check_not_splits(root: Path, archive: Path | None) -> Iterator[str]:
    """Refuse what are surely splits, and warn of what may be."""
    folders, where = subfolders(root), as_text(archive or root)
    repeating = _with_the_same_subfolders(folders)
    words = {each: re.sub("(?<=[a-z])(?=[A-Z])", " ", each.name).lower() for each in folders}
    all_named_so = len(folders) > 1 and {each.name.lower() for each in folders} <= SPLIT_NAMES
    if all_named_so or any(SPLIT_WORD.search(words[each]) for each in repeating):
        training = min(
            repeating or folders,
            key=lambda each: ("train" not in words[each], bool(SPLIT_WORD.search(words[each]))),
        )
        named = f"Unpack it, and name its folder {training.name}" if archive else f"Name {training}"
        raise UsageError(
            f"The folders in {where} look like splits, not classes.",
            f"{as_text(named)}, which holds a folder per class.",
        )
    if repeating:
        yield (
            f"The folders {some_of([as_text(each.name) for each in repeating])} of {where} are "
            "taken as the classes, though their subfolders have the same names. If those are the "
            "classes, name one of the folders."
        )


def _with_the_same_subfolders(folders: list[Path]) -> list[Path]:
    """The folders that share most of their subfolders' names with the one that has the most."""
    inside = {}
    for folder in folders:
        try:
            inside[folder] = {each.name.casefold() for each in subfolders(folder)}
        except OSError:  # it will be listed as skipped
            continue
    fullest = max(inside.values(), key=len, default=set())
    alike = [
        each for each, names in inside.items() if len(names & fullest) > max(1, len(names) / 2)
    ]
    return alike if len(alike) > 1 else []
