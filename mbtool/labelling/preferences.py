"""What the page keeps beside the labels: the classes' keys, and a check's bank."""

from collections.abc import Collection
from dataclasses import dataclass, field

from mbtool.images.labels_file import LabelsFile
from mbtool.io.files import read_json, write_json


@dataclass
class Stored:
    # The class for each number key. A class that is gone stays until another takes its key.
    keys: list[str] = field(default_factory=list)
    max_error: float | None = None  # only from earlier releases: the job now keeps it
    bank: list[str] = field(default_factory=list)  # the keys of its images, when a check began


class Preferences:
    def __init__(self, labels: LabelsFile) -> None:
        self._path, remedy = labels.beside("page.json"), "Delete it: the labels are not in it."
        self.stored = read_json(self._path, Stored, remedy) if self._path.exists() else Stored()
        self._classes = set(self.stored.keys)

    def keep_bank(self, keys: list[str]) -> None:
        if keys != self.stored.bank:
            self.stored.bank = keys
            write_json(self._path, self.stored)

    def keys_for(self, classes: Collection[str]) -> list[str | None]:
        """The class for each number key from 1 on, or None where a key is free.

        A class keeps its key for as long as it has a label.
        """
        keys = list(self.stored.keys)
        gone, arrived = self._classes - {*classes}, {*classes} - self._classes
        if len(gone) == len(arrived) == 1:  # the class was renamed, so it keeps its key
            old, name = gone.pop(), arrived.pop()
            keys = [{old: name, name: old}.get(each, each) for each in keys]
        for name in [each for each in classes if each not in keys]:
            free = next((place for place, x in enumerate(keys) if x not in classes), len(keys))
            keys[free : free + 1] = [name]
        self._classes = set(classes)
        if keys != self.stored.keys:
            self.stored.keys = keys
            write_json(self._path, self.stored)
        return [name if name in classes else None for name in keys]
