"""The labels that several of a user's folders, archives, tables and dictionaries give."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from mbtool.errors import UsageError
from mbtool.images.folders import Listing
from mbtool.images.frames import Frame, is_frame, labels_in, text_of
from mbtool.images.label_source import as_source
from mbtool.images.labelled import labelled_images
from mbtool.images.queries import Given, images_in, one_or_several
from mbtool.images.reference import ImageRef, Label
from mbtool.images.sorted_record import RECORD, with_origins
from mbtool.names import as_meant, class_name


@runtime_checkable
class Picked(Protocol):
    """An image that says how it was chosen, as a suggestion does."""

    @property
    def path(self) -> str: ...

    @property
    def evidence_weight(self) -> float: ...


# A folder of class folders or an archive of one, a table of path,label, or images by label.
Source = str | os.PathLike[str] | Mapping[str, Iterable[Given | Picked]] | Frame


@contextmanager
def listings_of(sources: Sequence[Source], classes: Collection[str]) -> Iterator[list[Listing]]:
    """A listing for each source, beside these known classes. Archives stay unpacked meanwhile."""
    with ExitStack() as archives:
        listings, names = [], {*classes}
        for source in sources:
            if is_frame(source):
                listing = Listing(labels_in(source), [], is_table=True)
            elif isinstance(source, Mapping):
                listing = Listing([x for each in source.items() for x in _of_class(*each)], [])
            elif not isinstance(source, str | os.PathLike):
                raise UsageError(
                    f"A {type(source).__name__} does not say which image has which class.",
                    "Give a folder, a table, a dict from labels to images, or images and labels.",
                )
            else:
                # A name that is a class already does not mean that an image has no label.
                kept = {*as_source(source).keep_classes, *names} - {""}
                given = replace(as_source(source), keep_classes=kept)
                listing = archives.enter_context(labelled_images(given))
            names |= {each.name for each in listing.labels}
            listings.append(listing)
        outside_tables = {x.name for each in listings if not each.is_table for x in each.labels}
        yield [
            each._replace(labels=spelled_as({*classes, *outside_tables}, each.labels))
            if each.is_table
            else each
            for each in listings
        ]


def paired(sources: Sequence[Any]) -> Sequence[Source]:
    """Images and their labels, as scikit-learn takes them, become one source. Others stay."""
    if len(sources) != 2 or any(
        isinstance(x, str | os.PathLike | Mapping) or is_frame(x) for x in sources
    ):
        return sources
    images, labels = map(list, sources)
    if len(images) != len(labels):
        cause = f"There are {len(images):,} images and {len(labels):,} labels."
        raise UsageError(cause, "Give a label for each image.")
    by_label = defaultdict[str, list[Given]](list)
    for image, name in zip(images, map(text_of, labels), strict=True):
        by_label[name].append(image)
    return [{name: own for name, own in by_label.items() if name}]


def spelled_as(classes: Collection[str], labels: Iterable[Label]) -> list[Label]:
    """Restore the spaces and leading zeros of a class's name, which a table may have lost."""
    meant = cache(lambda name: as_meant(name, classes))
    return [each._replace(name=meant(each.name)) for each in labels]


def warnings_of_guesses(listings: Sequence[Listing], fate: str) -> Iterator[str]:
    """What becomes of the guesses, and how to make labels of them."""
    in_tables = [each.is_table for each in listings for label in each.labels if label.is_guess]
    if rows := in_tables.count(True):
        yield (
            f"{rows} rows are the model's own guesses, which no one has checked. {fate}. To "
            "confirm a row, put an x in a column named 'checked'."
        )
    if files := in_tables.count(False):
        yield (
            f"{files} files were sorted by the model's own guesses, or by a release that did not "
            f"say why. {fate}. If you have checked them all, delete the sorted folder's {RECORD}."
        )


def _of_class(given_name: str, images: Iterable[Given | Picked]) -> Iterator[Label]:
    name = class_name(given_name)
    for position, each in enumerate(one_or_several(images)):
        if isinstance(each, Picked):
            yield Label.weighing(ImageRef.named(each.path), name, each.evidence_weight)
        elif not isinstance(each, str | os.PathLike):
            yield Label(ImageRef.of(each, f"{name}#{position}"), name)
        else:
            labels = [Label(image, name) for image in images_in(each)]
            # A file that is named by itself is the user's choice, wherever it lies.
            yield from with_origins(labels) if Path(each).is_dir() else labels
