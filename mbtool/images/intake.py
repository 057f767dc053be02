"""Counting labelled images once each, and keeping account of those that were left out."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from mbtool.names import look_alikes, some_of

STRAY = "not in a class folder"  # why a file beside the class folders is skipped


def content_of(pixels: np.ndarray) -> str:
    """A digest of an image's pixels, by which it is known under any name."""
    return hashlib.sha256(pixels.tobytes()).hexdigest()[:32]


@dataclass
class Intake:
    counts: Counter[str] = field(default_factory=Counter)
    skipped: list[tuple[str, str]] = field(default_factory=list)  # path, reason
    duplicates: list[str] = field(default_factory=list)  # of an earlier image of their class
    paths_by_content: dict[str, dict[str, str]] = field(default_factory=dict)  # and by label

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
        yield from look_alikes(self.counts, "classes")
        for paths in self.conflicts:
            places = " and ".join(f"'{label}' ({path})" for label, path in paths.items())
            yield f"The same image has the labels {places}."
        if self.duplicates:
            yield f"Duplicates within a class count once: {some_of(self.duplicates)}."
