"""A user's labelled images, from a folder per class, an archive of those, or a label table."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mbtool.errors import MbtoolError, UsageError
from mbtool.images import markers
from mbtool.images.folders import Guess, LabelledPath, Listing, in_class_folders, subfolders
from mbtool.images.label_columns import is_label_table
from mbtool.images.label_source import LabelSource, as_source
from mbtool.images.label_table import in_label_table
from mbtool.images.masks import masks_among
from mbtool.images.sorted_record import ORDINARY, UNKNOWN, origins_of
from mbtool.images.unpacking import is_archive, unpacked
from mbtool.io import privacy
from mbtool.names import as_text, some_of

OWN_TABLES = ("metadata.csv", "metadata.jsonl", "_classes.csv")  # as data sets are published

# It gives a folder's images and each class's split, or None if the folder has no splits.
SplitReader = Callable[[Path], tuple[Listing, dict[str, str]] | None]


class Labelled(NamedTuple):
    files: list[LabelledPath]
    warnings: list[str]
    problem: MbtoolError | None
    guesses: Sequence[Guess]  # these are not among the files
    weights: Mapping[int, float]
    outsiders: Sequence[tuple[Path, float]]
    root: Path  # that the files' paths start from
    unpacked_to: Path | None = None  # of an archive
    is_table: bool = False
    splits: Mapping[str, str] | None = None  # of each class, if the folders give them


@contextmanager
def labelled_images(
    given: os.PathLike[str], by_splits: SplitReader = lambda _: None
) -> Iterator[Labelled]:
    """List a source's labelled images. An archive stays unpacked until the block ends."""
    path, source = Path(given), as_source(given)

    def in_folder(root: Path, top: Path | None = None) -> Labelled:
        above = [each for each in root.parents if top and each.is_relative_to(top)]
        tables = [table for folder in (root, *above) for table in _tables_in(folder, source)]
        if tables and len(subfolders(root)) < 2:
            return _by_own_table(source, tables, top)
        listing, splits = by_splits(root) or (in_class_folders(root, archive=top and path), None)
        listing = _by_origin(_without_masks(listing), source)
        listing.warnings.extend(
            f"The folders of {as_text(path)} are taken as the classes. To use its {each.name} "
            "instead, name that file."
            for each in tables
            if each.name in OWN_TABLES
        )
        return Labelled(*listing, root=root, unpacked_to=top, splits=splits)

    if not path.exists():
        raise UsageError(f"{path} does not exist.", "Name a folder of classes, or a CSV file.")
    privacy.note(path)
    if path.is_dir():
        yield in_folder(path)
    elif is_archive(path):
        with unpacked(path) as (top, root):
            yield in_folder(root, top)
    else:
        yield Labelled(*in_label_table(source), root=path.parent, is_table=True)


def _tables_in(folder: Path, source: LabelSource) -> Iterator[Path]:
    for table in sorted([*folder.glob("[!.]*.[cC][sS][vV]"), *folder.glob("metadata.jsonl")]):
        with suppress(MbtoolError, OSError):
            if table.name in OWN_TABLES or is_label_table(replace(source, path=table)):
                yield table


def _by_own_table(source: LabelSource, tables: list[Path], top: Path | None) -> Labelled:
    """List the images of a folder or archive that has no class folders, by the table in it."""
    table, *others = [each for each in tables if each.name in OWN_TABLES][:1] or tables
    if others:
        names = some_of([each.name for each in tables])
        cause = f"{Path(source)} has no class folders, and several tables: {names}."
        raise UsageError(as_text(cause), "Name the table that you mean.")
    listing = in_label_table(replace(source, path=table))
    named = [path for path, _ in (*listing.files, *listing.outsiders)]
    named += [each.path for each in listing.guesses]
    if top and not all(path.resolve().is_relative_to(top.resolve()) for path in named):
        cause = f"The {table.name} in {Path(source)} names files that the archive lacks."
        raise MbtoolError(as_text(cause), "Unpack it yourself, and name the table.")
    return Labelled(*listing, root=table.parent, unpacked_to=top, is_table=True)


def _by_origin(listing: Listing, source: LabelSource) -> Listing:
    """Set apart the files that have no label, and those that mbtool has sorted by a guess."""
    origins, untagged = origins_of(path for path, _ in listing.files), Counter[str]()
    files, guesses, outsiders = list[LabelledPath](), list[Guess](), list[tuple[Path, float]]()
    weights = dict[int, float]()
    for path, label in listing.files:
        origin = origins.get(path, ORDINARY)
        if label and label not in source.keep_classes and markers.is_marker(label, in_table=False):
            if label == UNKNOWN and origin.kind == "label":
                outsiders.append((path, origin.weight or 0.0))
            else:
                untagged[label] += 1
        elif origin.is_label:
            weights |= {} if origin.weight is None else {len(files): origin.weight}
            files.append(LabelledPath(path, label))
        else:
            guesses.append(Guess(path, label, origin.confidence))
    warnings = [*listing.warnings, *markers.warnings_of(untagged)]
    return Listing(files, warnings, None, guesses, weights, outsiders)


def _without_masks(listing: Listing) -> Listing:
    by_class = defaultdict(list)
    for path, label in listing.files:
        by_class[label].append(path)
    if not (masks := set().union(*map(masks_among, by_class.values()))):
        return listing
    warning = (
        f"{len(masks):,} files look like the masks of other images, and are left out: "
        f"{as_text(some_of(sorted(x.name for x in masks)))}. To use them, list them in a table."
    )
    return Listing([x for x in listing.files if x.path not in masks], [*listing.warnings, warning])
