"""A support set: gathered from a user's files or arrays, and kept with a saved run."""

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mbtool.data.folders import class_name, labelled_paths
from mbtool.data.images import AnyImage
from mbtool.data.intake import Intake
from mbtool.errors import MbtoolError, UsageError
from mbtool.files import read_hdf5, write_hdf5
from mbtool.inference.reader import BATCH, Given, Reader, each_image
from mbtool.metrics.answers import Skipped

MOST_CLASSES, MOST_IMAGES = 1000, 100_000
TEXT_COLUMNS = ("path", "label", "content")

# A folder of class folders, a CSV file of path,label, or images by label.
Source = str | os.PathLike[str] | Mapping[str, Iterable[Given]]


class Example(NamedTuple):
    path: str
    label: str
    content: str  # a digest of its pixels
    inputs: np.ndarray


@dataclass(frozen=True)
class Support:
    examples: list[Example]
    skipped: list[Skipped]
    warnings: list[str]

    @property
    def classes(self) -> list[str]:
        return sorted({example.label for example in self.examples})

    @property
    def labels(self) -> np.ndarray:
        numbers = {name: number for number, name in enumerate(self.classes)}
        return np.array([numbers[example.label] for example in self.examples], np.int32)


def gather(sources: Sequence[Source], saved: Path, reader: Reader) -> Support:
    """The sources merge by class name, with each other and with what the run has saved."""
    listed = [each for source in sources for each in _listed(source)]
    intake, examples = Intake(reader.format), _load(saved) if saved.exists() else []
    classes = {label for *_, label in listed if label}
    _check_size(classes, len(listed))
    for example in examples:
        intake.admit(*example[:3])
    images = intake.read(listed)
    while batch := list(itertools.islice(images, BATCH)):
        inputs = reader.inputs([pixels for *_, pixels in batch])
        examples += [Example(*each[:3], row) for each, row in zip(batch, inputs, strict=True)]
    if len(intake.counts) < 2:
        problem = "; {} was skipped: {}".format(*intake.skipped[0]) if intake.skipped else ""
        raise MbtoolError(
            f"The support set has readable images of {len(intake.counts)} classes{problem}.",
            "Give at least two: a folder with a subfolder per class, or a CSV file of path,label.",
        )
    emptied = sorted(classes - set(intake.counts))
    warnings = [f"The class '{name}' has no readable image, and is left out." for name in emptied]
    # By content, so that neither file names nor their order can change an answer.
    examples.sort(key=lambda example: example.content)
    return Support(
        examples, [Skipped(*each) for each in intake.skipped], [*intake.warnings(), *warnings]
    )


def save(path: Path, support: Support) -> None:
    with write_hdf5(path) as file:
        for name in TEXT_COLUMNS:
            file[name] = [getattr(example, name) for example in support.examples]
        inputs = np.stack([example.inputs for example in support.examples])
        file.create_dataset("inputs", data=inputs, compression="gzip", fletcher32=True)


def _load(path: Path) -> list[Example]:
    with read_hdf5(path, "Restore it from a copy, or save the classifier again.") as file:
        columns = [*(file[name].asstr()[:] for name in TEXT_COLUMNS), file["inputs"][:]]
    return [Example(*row) for row in zip(*columns, strict=True)]


def _listed(source: Source) -> Iterator[tuple[str, AnyImage, str | None]]:
    if not isinstance(source, Mapping):
        yield from ((str(path), path, label) for path, label in labelled_paths(Path(source)))
        return
    for label, images in source.items():
        yield from ((*named, class_name(label)) for named in each_image(images, str(label)))


def _check_size(classes: set[str], files: int) -> None:
    if len(classes) > MOST_CLASSES or files > MOST_IMAGES:
        raise UsageError(
            f"The support set has {len(classes):,} classes and {files:,} files.",
            f"Give at most {MOST_CLASSES:,} classes and {MOST_IMAGES:,} files.",
        )
