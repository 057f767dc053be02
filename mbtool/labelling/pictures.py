"""The images of a labelling project, which are embedded while the page is in use."""

import itertools
import logging
import threading
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from mbtool.data.names import as_text, from_text
from mbtool.data.value_ranges import ValueRanges
from mbtool.errors import MbtoolError, UsageError
from mbtool.inference.answers import Skipped
from mbtool.inference.reader import Read, Reader
from mbtool.inference.support import Example
from mbtool.inference.unlabelled import MOST_STUDIED, sample_rank
from mbtool.labelling.labels_file import key_of

MOST_PICTURES = 100_000
BATCH = 8  # a new label waits for at most two of these

log = logging.getLogger(__name__)


@dataclass
class Picture:
    id: int
    key: str
    path: str
    in_folder: bool  # else it is only a labelled example
    given: str | None = None  # its label in --support
    read: Read | None = None  # once it is embedded
    problem: str | None = None  # why it cannot be


class Pictures:
    def __init__(self, paths: Iterable[str], reader: Reader) -> None:
        self.reader, self.all, self.by_key = reader, list[Picture](), dict[str, Picture]()
        for path in paths:
            self.include(path, in_folder=True)
            if len(self.all) > MOST_PICTURES:
                cause = f"There are more than {MOST_PICTURES:,} files."
                raise UsageError(cause, "Label a part of them, and `predict` the rest.")
        if not self.all:
            raise UsageError("There is no file to label.", "Name a folder that holds images.")
        # The folder's, in the order in which they were embedded, so that a head reads one block.
        self.embedded_ids: list[int] = []
        self.inputs = np.empty(0, np.float32)
        self.failure: str | None = None
        self._room, self._stopping = len(self.all), threading.Event()
        # At random, so that the first few already are a fair sample.
        self._waiting = deque(sorted(self.all, key=lambda each: sample_rank(each.key)))
        self._sample = list(self._waiting)[:MOST_STUDIED]
        self._has_work, self._thread = threading.Event(), threading.Thread()

    def include(self, path: str, in_folder: bool = False) -> Picture:
        if (key := key_of(path)) not in self.by_key:
            self.by_key[key] = Picture(len(self.all), key, path, in_folder)
            self.all.append(self.by_key[key])
        return self.by_key[key]

    def include_example(self, example: Example) -> None:
        picture = self.include(from_text(example.path))
        picture.given = example.label
        if not picture.in_folder:
            picture.read = Read(example.path, example.content, example.inputs, example.fingerprint)

    def hurry(self, pictures: Iterable[Picture]) -> None:
        self._waiting.extendleft(each for each in pictures if not each.read)
        self._has_work.set()

    @property
    def unfinished(self) -> int:
        return sum(not (each.read or each.problem) for each in self.all if each.in_folder)

    @property
    def has_whole_sample(self) -> bool:
        return all(each.read or each.problem for each in self._sample)

    def sample(self) -> list[Read]:
        """For a classifier to learn the folder from. While it is embedded, it grows by doubling."""
        done = list(itertools.takewhile(lambda each: each.read or each.problem, self._sample))
        if len(done) < len(self._sample):
            done = done[: (1 << len(done).bit_length()) // 2]
        return [each.read for each in done if each.read]

    def start(self, ranges: ValueRanges) -> None:
        self._thread = threading.Thread(target=self._embed, args=[ranges], daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._has_work.set()
        if self._thread.is_alive():
            self._thread.join(timeout=5)  # which a download may outlast

    def _embed(self, ranges: ValueRanges) -> None:
        try:
            while not self._stopping.is_set():
                self._has_work.clear()
                taken = [self._waiting.popleft() for _ in range(min(BATCH, len(self._waiting)))]
                new = list({x.id: x for x in taken if not (x.read or x.problem)}.values())
                for batch in self.reader.batches([(x.path, x.path) for x in new], ranges):
                    for picture, read in zip(new, batch, strict=True):
                        self._keep(picture, read)
                if not taken:
                    self._has_work.wait()
        except Exception as error:  # the page must hear of it, whatever it is
            self.failure = as_text(error if isinstance(error, MbtoolError) else repr(error))
            log.warning("The images cannot be embedded. %s", self.failure)

    def _keep(self, picture: Picture, read: Read | Skipped) -> None:
        if isinstance(read, Skipped):
            log.warning("Skipped %s: %s.", read.path, read.reason)
            picture.problem = read.reason
            return
        if picture.in_folder:
            if not len(self.inputs):
                self.inputs = np.empty((self._room, *read.inputs.shape), np.float32)
            row = self.inputs[len(self.embedded_ids)]
            row[:], read = read.inputs, read._replace(inputs=row)
            self.embedded_ids.append(picture.id)
        picture.read = read
