"""The labelled images that a user's folders, archives, tables and dictionaries name."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from mbtool.errors import MbtoolError
from mbtool.images import markers
from mbtool.images.decoding import AnyImage
from mbtool.images.folders import files_under, subfolders
from mbtool.images.label_source import LabelSource, as_source
from mbtool.images.labelled import Labelled, labelled_images
from mbtool.images.sorted_record import ORDINARY, RECORD, origins_of
from mbtool.inference.answers import Suggestion
from mbtool.inference.reader import Given, each_image, one_or_several
from mbtool.names import class_name

# A folder of class folders or an archive of one, a CSV file of path,label, or images by label.
SupportSource = str | os.PathLike[str] | Mapping[str, Iterable[Given | Suggestion]]


class Listed(NamedTuple):
    path: str
    image: AnyImage
    label: str | None  # None for a file beside the class folders, and "" for none of the classes
    source: int
    guess: float | None = None  # the confidence of a label that is only a prediction
    weight: float | None = None  # its weight as evidence, if it is known how the image was chosen


@dataclass
class Listing:
    images: list[Listed] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    problems: list[MbtoolError] = field(default_factory=list)  # why a source is of no use
    tables: set[int] = field(default_factory=set)  # the numbers of the sources that are tables

    def of_guesses(self, fate: str) -> Iterator[str]:
        """Warnings that say what becomes of the guesses, and how to make labels of them."""
        guesses = [each for each in self.images if each.guess is not None]
        if rows := sum(each.source in self.tables for each in guesses):
            yield (
                f"{rows} rows are the model's own guesses, which no one has checked. {fate}. To "
                "confirm a row, put any mark in a column named 'checked'."
            )
        if files := len(guesses) - rows:
            yield (
                f"{files} files were sorted by the model's own guesses, or by a release that did "
                f"not say why. {fate}. If you have checked them all, delete the sorted folder's "
                f"{RECORD}."
            )


def listing_of(
    sources: Sequence[SupportSource], known_classes: Collection[str], archives: ExitStack
) -> Listing:
    """List the sources' images. An archive stays unpacked until `archives` closes."""
    tables = (listing := Listing()).tables
    for number, source in enumerate(sources):
        if isinstance(source, Mapping):
            for name, images in source.items():
                listing.images += _of_class(name, images, number)
            continue
        # A name that is a class already is no marker.
        kept = {*as_source(source).keep_classes, *known_classes, *(x.label for x in listing.images)}
        given = replace(as_source(source), keep_classes={name for name in kept if name})
        labelled = archives.enter_context(labelled_images(given))
        listing.warnings += labelled.warnings
        listing.problems += [labelled.problem] if labelled.problem else []
        tables |= {number} if labelled.is_table else set()
        shown = partial(_as_shown, source, labelled.unpacked_to)
        only_class = _class_if_flat(labelled, given)
        listing.images += [
            Listed(shown(path), path, label or only_class, number, weight=labelled.weights.get(row))
            for row, (path, label) in enumerate(labelled.files)
        ]
        listing.images += [
            Listed(shown(path), path, label or only_class, number, guess=confidence, weight=0.0)
            for path, label, confidence in labelled.guesses
            if label or only_class
        ]
        listing.images += [
            Listed(shown(path), path, "", number, weight=weight)
            for path, weight in labelled.outsiders
        ]
    # A table loses the spaces around a label, which the name of a class's folder may have.
    known = {
        *known_classes,
        *(x.label for x in listing.images if x.label and x.source not in tables),
    }
    spaced = {name.strip(): name for name in sorted(known) if name.strip() not in known}
    listing.images = [
        each._replace(label=spaced.get(each.label or "", each.label))
        if each.source in tables
        else each
        for each in listing.images
    ]
    return listing


def _class_if_flat(labelled: Labelled, source: LabelSource) -> str | None:
    """A folder of images with no subfolders is one class, which has the folder's name."""
    name = class_name(labelled.root.resolve().name)
    is_marker = markers.is_marker(name, in_table=False) and name not in source.keep_classes
    if labelled.unpacked_to or labelled.is_table or is_marker or subfolders(labelled.root):
        return None
    return name


def _as_shown(source: str | os.PathLike[str], unpacked_to: Path | None, path: Path) -> str:
    return str(Path(source, path.relative_to(unpacked_to)) if unpacked_to else path)


def _of_class(name: str, images: Iterable[Given | Suggestion], source: int) -> Iterator[Listed]:
    """List one class's images. A `Suggestion` keeps its weight as evidence."""
    several = list(one_or_several(images))
    weights = {x.path: x.evidence_weight for x in several if isinstance(x, Suggestion)}
    given = [each.path if isinstance(each, Suggestion) else each for each in several]
    # A file that is named by itself is the user's choice, wherever it lies.
    folders = (Path(x) for x in given if isinstance(x, str | os.PathLike) and Path(x).is_dir())
    origins = origins_of(path for folder in folders for path in files_under(folder))
    for path, image in each_image(given, str(name)):
        origin = origins.get(Path(path), ORDINARY)
        guess = None if origin.is_label else origin.confidence
        file_or_image = Path(image) if isinstance(image, str) else image
        weight = weights.get(path, origin.weight)
        yield Listed(path, file_or_image, class_name(name), source, guess, weight)
