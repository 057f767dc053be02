"""Reading labelled images once each, and keeping account of those that were left out."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from mbtool.episode import InputFormat
from mbtool.images.decoding import AnyImage, UnreadableImage, read_input
from mbtool.images.value_ranges import ValueRanges
from mbtool.names import as_text, look_alikes, some_of


def content_of(pixels: np.ndarray) -> str:
    return hashlib.sha256(pixels.tobytes()).hexdigest()[:32]


@dataclass
class Intake:
    wanted: InputFormat
    ranges: ValueRanges
    counts: Counter[str] = field(default_factory=Counter)
    skipped: list[tuple[str, str]] = field(default_factory=list)  # path, reason
    duplicates: list[str] = field(default_factory=list)  # of an earlier image of their class
    paths_by_content: dict[str, dict[str, str]] = field(default_factory=dict)  # and by label

    def read(
        self, images: Iterable[tuple[str, AnyImage, str | None]]
    ) -> Iterator[tuple[str, str, str, np.ndarray]]:
        """Decode the images, leaving out any that repeats an earlier one of its class."""
        return (each for each in self.decoded(images) if self.admit(*each[:3]))

    def decoded(
        self, images: Iterable[tuple[str, AnyImage, str | None]]
    ) -> Iterator[tuple[str, str, str, np.ndarray]]:
        """From (path, image, label) to (path, label, a digest of the pixels, the pixels)."""
        for path, image, label in images:
            path = as_text(path)
            try:
                if label is None:
                    raise UnreadableImage("not in a class folder")
                pixels = read_input(image, self.wanted, self.ranges, path)
            except UnreadableImage as reason:
                self.skipped.append((path, as_text(reason)))
                continue
            yield path, label, content_of(pixels), pixels

    def admit(self, path: str, label: str, content: str) -> bool:
        """Count the image and return True, unless its class already has the same pixels.

        A copy would vouch for its original when that is held out.
        """
        paths = self.paths_by_content.setdefault(content, {})
        if label in paths:
            self.duplicates.append(path)
            return False
        paths[label] = path
        self.counts[label] += 1
        return True

    @property
    def conflicts(self) -> list[dict[str, str]]:
        """For each image that has several labels, its path under each."""
        return [paths for paths in self.paths_by_content.values() if len(paths) > 1]

    def warnings(self) -> Iterator[str]:
        yield from self.ranges.warnings()
        yield from look_alikes(self.counts, "classes")
        for paths in self.conflicts:
            places = " and ".join(f"'{label}' ({path})" for label, path in paths.items())
            yield f"The same image has the labels {places}."
        if self.duplicates:
            yield f"Duplicates within a class count once: {some_of(self.duplicates)}."
