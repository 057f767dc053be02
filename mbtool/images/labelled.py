"""A user's labelled images, from a folder per class, an archive of those, or a label table."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from mbtool.errors import MbtoolError, UsageError
from mbtool.images import markers
from mbtool.images.folders import Listing, in_class_folders, subfolders
from mbtool.images.label_columns import is_label_table
from mbtool.images.label_source import LabelSource, as_source
from mbtool.images.label_table import in_label_table
from mbtool.images.masks import check_no_masks
from mbtool.images.reference import ImageRef, Label
from mbtool.images.sorted_record import with_origins
from mbtool.images.unpacking import is_archive, unpacked
from mbtool.io import privacy
from mbtool.names import as_text, class_name, some_of

OWN_TABLES = ("metadata.csv", "metadata.jsonl", "_classes.csv")  # as data sets are published

SplitReader = Callable[[Path], Listing | None]  # it gives None for a folder with no splits


@contextmanager
def labelled_images(
    given: os.PathLike[str], by_splits: SplitReader = lambda _: None
) -> Iterator[Listing]:
    """List a source's labelled images. An archive stays unpacked until the block ends."""
    path, source = Path(given), as_source(given)

    def in_folder(root: Path, top: Path | None = None) -> Listing:
        above = [each for each in root.parents if top and each.is_relative_to(top)]
        tables = [table for folder in (root, *above) for table in _tables_in(folder, source)]
        if tables and len(subfolders(root)) < 2:
            return _by_own_table(source, tables, top)
        listing = by_splits(root) or in_class_folders(root, archive=top and path)
        if not (top or subfolders(root)):
            listing = _as_one_class(listing, source)
        listing = _by_origin(listing, source)
        check_no_masks(listing.labels)
        listing.warnings.extend(
            f"The folders of {as_text(path)} are taken as the classes. To use its {each.name} "
            "instead, name that file."
            for each in tables
            if each.name in OWN_TABLES
        )
        return listing

    if not path.exists():
        raise UsageError(f"{path} does not exist.", "Name a folder of classes, or a CSV file.")
    privacy.note(path)
    if path.is_dir():
        yield in_folder(path)
    elif is_archive(path):
        with unpacked(path) as (top, root):
            yield _named_after(path, top, in_folder(root, top))
    else:
        yield in_label_table(source)


def _as_one_class(listing: Listing, source: LabelSource) -> Listing:
    """A folder of images with no subfolders is one class, which has the folder's name."""
    name = class_name(listing.root.resolve().name)
    if markers.is_marker(name, in_table=False) and name not in source.keep_classes:
        return listing
    return listing._replace(labels=[Label(image, name) for image in listing.strays], strays=())


def _named_after(archive: Path, unpacked_to: Path, listing: Listing) -> Listing:
    """Name each image as if the archive were a folder, since the unpacked files will not last."""

    def within(path: Path) -> Path:
        return archive / path.relative_to(unpacked_to)

    def named(image: ImageRef) -> ImageRef:
        return ImageRef(str(within(Path(image.path))), image.box, source=Path(image.path))

    return listing._replace(
        labels=[each._replace(image=named(each.image)) for each in listing.labels],
        strays=list(map(named, listing.strays)),
        root=within(listing.root),
    )


def _tables_in(folder: Path, source: LabelSource) -> Iterator[Path]:
    for table in sorted([*folder.glob("[!.]*.[cC][sS][vV]"), *folder.glob("metadata.jsonl")]):
        with suppress(MbtoolError, OSError):
            if table.name in OWN_TABLES or is_label_table(replace(source, path=table)):
                yield table


def _by_own_table(source: LabelSource, tables: list[Path], top: Path | None) -> Listing:
    """List the images of a folder or archive that has no class folders, by the table in it."""
    table, *others = [each for each in tables if each.name in OWN_TABLES][:1] or tables
    if others:
        names = some_of([each.name for each in tables])
        cause = f"{Path(source)} has no class folders, and several tables: {names}."
        raise UsageError(as_text(cause), "Name the table that you mean.")
    listing = in_label_table(replace(source, path=table))
    named = (Path(each.image.path) for each in listing.labels)
    if top and not all(path.resolve().is_relative_to(top.resolve()) for path in named):
        cause = f"The {table.name} in {Path(source)} names files that the archive lacks."
        raise MbtoolError(as_text(cause), "Unpack it yourself, and name the table.")
    return listing


def _by_origin(listing: Listing, source: LabelSource) -> Listing:
    """Tell mbtool's own guesses from labels, and leave out the folders that mean no label."""
    labels, untagged = [], Counter[str]()
    for label in with_origins(listing.labels):
        if label.name not in source.keep_classes and markers.is_marker(label.name, in_table=False):
            untagged[label.name] += 1
        else:
            labels.append(label)
    warnings = [*listing.warnings, *markers.warnings_of(untagged)]
    return listing._replace(labels=labels, warnings=warnings)
