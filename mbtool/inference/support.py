"""A support set: gathered from a user's files or arrays, and kept with a saved run."""

import itertools
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from mbtool.data.images import AnyImage, survey
from mbtool.data.intake import Intake
from mbtool.data.labelled import labelled_images
from mbtool.data.names import class_name
from mbtool.data.value_ranges import ValueRange, ValueRanges
from mbtool.episode import as_pixels, as_vectors
from mbtool.errors import MbtoolError, UsageError
from mbtool.files import read_hdf5, write_hdf5
from mbtool.inference.answers import Skipped
from mbtool.inference.reader import BATCH, Given, Reader, each_image

MOST_CLASSES, MOST_IMAGES = 1000, 100_000
TEXT_COLUMNS = ("path", "label", "content")

# A folder of class folders or an archive of one, a CSV file of path,label, or images by label.
SupportSource = str | os.PathLike[str] | Mapping[str, Iterable[Given]]


class Example(NamedTuple):
    path: str
    label: str
    content: str  # a digest of its pixels
    inputs: np.ndarray


class Listed(NamedTuple):
    path: str
    image: AnyImage
    label: str | None


class SavedRanges(NamedTuple):
    given: ValueRange | None = None
    shared: dict[str, tuple[float, float]] | None = None


@dataclass(frozen=True)
class Support:
    examples: list[Example]
    skipped: list[Skipped]
    warnings: list[str]
    ranges: ValueRanges  # queries are read with these too

    @property
    def classes(self) -> list[str]:
        return sorted({example.label for example in self.examples})

    @property
    def labels(self) -> np.ndarray:
        numbers = {name: number for number, name in enumerate(self.classes)}
        return np.array([numbers[example.label] for example in self.examples], np.int32)


def gather(
    sources: Sequence[SupportSource], saved: Path, reader: Reader, value_range: ValueRange | None
) -> Support:
    """The sources merge by class name, with each other and with what the run has saved."""
    examples, saved_ranges = _load(saved, reader) if saved.exists() else ([], SavedRanges())
    intake = Intake(reader.format, ValueRanges(value_range or saved_ranges.given))
    for example in examples:
        intake.admit(*example[:3])
    with ExitStack() as archives:
        listed, warnings, problems = _listed(sources, set(intake.counts), archives)
        classes = {each.label for each in listed if each.label}
        _check_size(classes, len(listed))
        survey((each.image for each in listed if each.label), intake.ranges)
        intake.ranges.shared |= saved_ranges.shared or {}  # the saved examples were read so
        images = intake.read(listed)
        while batch := list(itertools.islice(images, BATCH)):
            inputs = reader.inputs([pixels for *_, pixels in batch])
            examples += [Example(*each[:3], row) for each, row in zip(batch, inputs, strict=True)]
    if len(intake.counts) < 2:
        if problems:
            raise problems[0]
        problem = "; {} was skipped: {}".format(*intake.skipped[0]) if intake.skipped else ""
        raise MbtoolError(
            f"The support set has readable images of {len(intake.counts)} classes{problem}.",
            "Give at least two: a folder with a subfolder per class, or a CSV file of path,label.",
        )
    emptied = sorted(classes - set(intake.counts))
    warnings += [f"The class '{name}' has no readable image, and is left out." for name in emptied]
    # By content, so that neither file names nor their order can change an answer.
    examples.sort(key=lambda example: example.content)
    skipped = [Skipped(*each) for each in intake.skipped]
    return Support(examples, skipped, [*intake.warnings(), *warnings], intake.ranges)


def save(path: Path, support: Support) -> None:
    with write_hdf5(path) as file:
        for name in TEXT_COLUMNS:
            file[name] = [getattr(example, name) for example in support.examples]
        inputs = as_pixels(np.stack([example.inputs for example in support.examples]))
        file.create_dataset("inputs", data=inputs, compression="gzip", fletcher32=True)
        ranges = SavedRanges(support.ranges.given, support.ranges.shared)
        file.attrs["value_ranges"] = msgspec.json.encode(ranges).decode()


def _load(path: Path, reader: Reader) -> tuple[list[Example], SavedRanges]:
    with read_hdf5(path, "Restore it from a copy, or save the classifier again.") as file:
        inputs = as_vectors(file["inputs"][:]) if reader.encoding else file["inputs"][:]
        columns = [*(file[name].asstr()[:] for name in TEXT_COLUMNS), inputs]
        ranges = msgspec.json.decode(file.attrs.get("value_ranges", "[]"), type=SavedRanges)
    return [Example(*row) for row in zip(*columns, strict=True)], ranges


def _listed(
    sources: Sequence[SupportSource], saved_classes: set[str], archives: ExitStack
) -> tuple[list[Listed], list[str], list[MbtoolError]]:
    """Every image of the sources, the warnings about them, and why any source is of no use."""
    named: list[Listed] = []
    in_tables: list[Listed] = []
    warnings, problems = [], []
    for source in sources:
        if isinstance(source, Mapping):
            for name, images in source.items():
                named += [Listed(*each, class_name(name)) for each in each_image(images, str(name))]
            continue
        labelled = archives.enter_context(labelled_images(Path(source)))
        warnings += labelled.warnings
        problems += [labelled.problem] if labelled.problem else []
        top, found = labelled.unpacked_to, in_tables if labelled.is_table else named
        for path, label in labelled.files:
            found.append(
                Listed(str(Path(source, path.relative_to(top)) if top else path), path, label)
            )
    # A table loses the spaces around a label, which the name of a class's folder may have.
    known = saved_classes | {each.label for each in named if each.label}
    spaced = {name.strip(): name for name in sorted(known) if name.strip() not in known}
    respelled = [
        each._replace(label=spaced.get(each.label or "", each.label)) for each in in_tables
    ]
    return named + respelled, warnings, problems


def _check_size(classes: set[str], files: int) -> None:
    if len(classes) > MOST_CLASSES or files > MOST_IMAGES:
        raise UsageError(
            f"The support set has {len(classes):,} classes and {files:,} files.",
            f"Give at most {MOST_CLASSES:,} classes and {MOST_IMAGES:,} files.",
        )
