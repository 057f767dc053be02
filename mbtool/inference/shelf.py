"""A folder's images as a run sees them, kept on disk once they would crowd the memory."""

import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import SpooledTemporaryFile

import numpy as np

from mbtool.head.patches import oddness
from mbtool.inference.patches import Patches
from mbtool.inference.reader import Read

MOST_IN_MEMORY = 1 << 28  # bytes, of each kind of row
NO_INPUTS = np.zeros(0, np.float32)


class Rows:
    """Arrays of one shape, in a temporary file. Several threads may use it at once."""

    def __init__(self, folder: Path) -> None:
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
        place = str(folder) if os.access(folder, os.W_OK) else None
        self._file = SpooledTemporaryFile(MOST_IN_MEMORY, dir=place)  # noqa: SIM115 (`__del__`)
        self.count, self._like, self._seeking = 0, NO_INPUTS, threading.Lock()

    def __del__(self) -> None:
        self._file.close()

    def append(self, row: np.ndarray) -> None:
        with self._seeking:
            self._file.seek(self.count * row.nbytes)
            self._file.write(row.tobytes())
            self.count, self._like = self.count + 1, row

    def between(self, start: int, stop: int) -> np.ndarray:
        rows = np.empty((min(stop, self.count) - start, *self._like.shape), self._like.dtype)
        with self._seeking:
            self._file.seek(start * self._like.nbytes)
            self._file.readinto(rows.reshape(-1).view(np.uint8).data)
        return rows


class Shelf:
    """Images by their places, in the order in which they were added."""

    def __init__(self, folder: Path, keeps_codes: bool) -> None:
        """A large shelf's files go into `folder`, since the system's may be in memory too."""
        self._inputs, self._codes, self._keeps_codes = Rows(folder), Rows(folder), keeps_codes
        self.reads, self.oddness = list[Read](), list[float]()

    def __len__(self) -> int:
        return len(self.reads)

    def add(self, read: Read) -> Read:
        """Shelve an image, and return what stays in memory: all but its inputs and its code."""
        self._inputs.append(read.inputs)
        patches = read.patches
        if patches and patches.code is not None and self._keeps_codes:
            self._codes.append(patches.code)
        unusual = patches and patches.unusual
        self.oddness.append(0.0 if unusual is None else float(oddness(unusual[None], np)[0]))
        patches = patches and patches._replace(code=None)
        self.reads.append(light := read._replace(inputs=NO_INPUTS, patches=patches))
        return light

    def inputs_between(self, start: int, stop: int) -> np.ndarray:
        return self._inputs.between(start, stop)

    def inputs_at(self, places: Sequence[int] | np.ndarray) -> np.ndarray:
        return np.concatenate([self._inputs.between(each, each + 1) for each in places])

    def whole(self, place: int) -> Read:
        read = self.reads[place]._replace(inputs=self.inputs_at([place])[0])
        if not (read.patches and self._keeps_codes):
            return read
        code = self._codes.between(place, place + 1)[0]
        return read._replace(patches=Patches(code, *read.patches[1:]))
