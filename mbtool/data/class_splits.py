"""Which classes are for training, validation and testing, as published data sets say it."""

import logging
import re
from collections.abc import Mapping
from pathlib import Path

from mbtool.errors import MbtoolError, UsageError
from mbtool.images.folders import Listing, in_class_folders, subfolders
from mbtool.io.csv_reading import read_csv_table
from mbtool.names import as_text, class_name, plain_spaces, some_of

NAMES = {
    "train": ("train", "training", "base"),
    "val": ("val", "valid", "validation"),
    "test": ("test", "testing", "novel"),
}
LIST_NAME = re.compile(r"([a-z]+?)([_ -]?classes)?(\.txt|\.csv)?")
LABEL_COLUMNS = {"label", "class"}

log = logging.getLogger(__name__)


def in_split_folders(root: Path) -> Listing | None:
    """The images in SPLIT/CLASS/ folders, and each class's split.

    None if the folder is not laid out so, or if its splits are of images within the same classes.
    """
    folders = subfolders(root)
    places = {each: _split_named(each.name) for each in folders}
    places = {each: split for each, split in places.items() if split and subfolders(each)}
    classes = [{class_name(x.name) for x in subfolders(each)} for each in places]
    others = [as_text(each.name) for each in folders if each not in places]
    missing = [split for split in NAMES if split not in places.values()]
    if len(places) < 2 or set.intersection(*classes) or (missing and others):
        return None
    if missing:
        raise UsageError(
            f"{as_text(root)} holds splits of classes, but none named {missing[0]}.",
            f"Move some classes into a folder {missing[0]}/.",
        )
    splits: dict[str, str] = {}
    for split, names in zip(places.values(), classes, strict=True):
        _add(splits, names, str(split), root)
    listings = [in_class_folders(each) for each in places]
    labels = [label for each in listings for label in each.labels]
    strays = [image for each in listings for image in each.strays]
    warnings = [warning for each in listings for warning in each.warnings]
    warnings += [f"These folders are no split, and are left out: {some_of(others)}."] * bool(others)
    return Listing(labels, warnings, strays, root=root, splits=splits)


def read_class_lists(folder: Path) -> dict[str, str]:
    """Each class's split, from three files such as train.txt, val.txt and test.txt."""
    named = [
        (_split_named(found[1]), path)
        for path in sorted(folder.iterdir())
        if path.is_file() and (found := LIST_NAME.fullmatch(path.name.lower()))
    ]
    splits: dict[str, str] = {}
    for split in NAMES:
        paths = [path for its_split, path in named if its_split == split]
        if len(paths) != 1:
            found_there = " and ".join(path.name for path in paths) or "no list"
            raise UsageError(
                f"{folder} has {found_there} for the {split} classes.",
                "Give it one each of train.txt, val.txt and test.txt, with a class on each line.",
            )
        _add(splits, _classes_in(paths[0]), split, folder)
    return splits


def check_all_found(splits: Mapping[str, str], found: set[str]) -> None:
    if absent := sorted(splits.keys() - found):
        raise MbtoolError(
            f"These listed classes have no images in the data: {some_of(absent)}.",
            f"Spell them as the data does, such as {some_of(sorted(found)[:3])}.",
        )
    if unlisted := sorted(found - splits.keys()):
        log.warning("These classes are in no list, and are left out: %s.", some_of(unlisted))


def _classes_in(path: Path) -> set[str]:
    """The class names in a file: one on each line, or in a table's column of labels."""
    if table := read_csv_table(path, LABEL_COLUMNS.intersection):
        column = next(n for n, name in enumerate(table.names) if name in LABEL_COLUMNS)
        lines = [cells[column] for _, cells in table.body]
    else:
        lines = [line.strip('"') for line in path.read_text(encoding="utf-8-sig").splitlines()]
    if not (names := set(filter(None, map(plain_spaces, lines)))):
        raise UsageError(f"{path} lists no class.", "Write one on each line.")
    return names


def _add(splits: dict[str, str], names: set[str], split: str, where: Path) -> None:
    if shared := sorted(name for name in names if name in splits):
        raise UsageError(
            f"In {as_text(where)}, these classes are in both the {splits[shared[0]]} and the "
            f"{split} split: {some_of(shared)}.",
            "Few-shot learning tests on new classes, so keep each in one split.",
        )
    splits |= dict.fromkeys(names, split)


def _split_named(name: str) -> str | None:
    return next((split for split, names in NAMES.items() if name.lower() in names), None)
