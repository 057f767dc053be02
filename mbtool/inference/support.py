"""A support set, and the file that keeps it with a saved run."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from mbtool.data.value_ranges import ValueRange, ValueRanges
from mbtool.episode import as_pixels, as_vectors
from mbtool.files import read_hdf5, write_hdf5
from mbtool.inference.answers import Skipped
from mbtool.uncertainty.near_duplicates import CLOSEST

TEXT_COLUMNS = ("path", "label", "content")
REMEDY = "Restore it from a copy, or save the classifier again."


class Example(NamedTuple):
    path: str
    label: str
    content: str  # a digest of its pixels
    inputs: np.ndarray
    is_guess: bool = False


class SavedRanges(NamedTuple):
    given: ValueRange | None = None
    shared: dict[str, tuple[float, float]] | None = None


@dataclass(frozen=True)
class Support:
    examples: list[Example] = field(default_factory=list)
    ranges: ValueRanges = field(default_factory=ValueRanges)  # queries are read with these too
    skipped: list[Skipped] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    unused_guesses: Counter[str] = field(default_factory=Counter)  # by class
    closest: float = CLOSEST  # saved with it, so that its prediction sets stay as they were

    def __post_init__(self) -> None:
        # By content, so that neither file names nor their order can change an answer.
        self.examples.sort(key=lambda example: example.content)

    @cached_property
    def classes(self) -> list[str]:
        return sorted({example.label for example in self.examples})

    @cached_property
    def labels(self) -> np.ndarray:
        numbers = {name: number for number, name in enumerate(self.classes)}
        return np.array([numbers[example.label] for example in self.examples], np.int32)

    @property
    def trusted(self) -> np.ndarray:
        return np.array([not example.is_guess for example in self.examples], bool)

    @property
    def inputs(self) -> np.ndarray:
        return np.stack([example.inputs for example in self.examples])


def save(path: Path, support: Support) -> None:
    with write_hdf5(path) as file:
        for name in TEXT_COLUMNS:
            file[name] = [getattr(example, name) for example in support.examples]
        file["is_guess"] = ~support.trusted
        inputs = as_pixels(support.inputs)
        file.create_dataset("inputs", data=inputs, compression="gzip", fletcher32=True)
        ranges = SavedRanges(support.ranges.given, support.ranges.shared)
        file.attrs["value_ranges"] = msgspec.json.encode(ranges).decode()
        file.attrs["near_duplicate_distance"] = support.closest


def load(path: Path, holds_features: bool) -> Support:
    with read_hdf5(path, REMEDY) as file:
        inputs = as_vectors(file["inputs"][:]) if holds_features else file["inputs"][:]
        guesses = file["is_guess"][:].tolist() if "is_guess" in file else [False] * len(inputs)
        columns = [*(file[name].asstr()[:] for name in TEXT_COLUMNS), inputs, guesses]
        ranges = msgspec.json.decode(file.attrs.get("value_ranges", "[]"), type=SavedRanges)
        closest = float(file.attrs.get("near_duplicate_distance", 0))
    examples = [Example(*row) for row in zip(*columns, strict=True)]
    return Support(examples, ValueRanges(ranges.given, ranges.shared or {}), closest=closest)


def saved_counts(path: Path) -> dict[str, int]:
    """Images by class, without reading them."""
    with read_hdf5(path, REMEDY) as file:
        return dict(sorted(Counter(file["label"].asstr()[:]).items()))
