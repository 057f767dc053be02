"""The images of a labelling project, which are embedded while the page is in use."""

import itertools
import logging
import threading
import time
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from mbtool.encoders.bank import BANK_IMAGES, Bank
from mbtool.errors import MbtoolError, UsageError
from mbtool.images.boxes import split_box
from mbtool.inference.answers import Skipped
from mbtool.inference.patches import bank_among, compared
from mbtool.inference.reader import Read, Reader, each_image
from mbtool.inference.shelf import Shelf
from mbtool.inference.support import Example, Support
from mbtool.inference.unlabelled import MOST_STUDIED, sample_rank
from mbtool.io.files import digest
from mbtool.labelling.journal import Stamp, stamp_of
from mbtool.labelling.labels_file import key_of, keys_of
from mbtool.names import as_text, from_text

MOST_PICTURES = 100_000
SPARE = 4  # images for the bank, in place of any that are unreadable or copies
BATCH = 8  # kept small, since a newly labelled image may wait for two batches to be embedded
# Scans of the folder are at least LEAST_BETWEEN_LOOKS seconds apart. `wait_briefly` waits for up to
# BRIEFLY seconds, and only if at most MOST_WAITED_FOR images are left.
LEAST_BETWEEN_LOOKS, BRIEFLY, MOST_WAITED_FOR = 1.0, 10.0, 64

Files = dict[str, tuple[str, Stamp | None]]  # each file's path and stamp, by its key

log = logging.getLogger(__name__)


@dataclass
class Picture:
    id: int
    key: str
    path: str
    stamp: Stamp | None
    in_folder: bool  # false for a labelled example from elsewhere, and for a picture that is gone
    given: str | None = None  # its label in --support
    read: Read | None = None  # set once it is embedded. `Pictures.whole` has its inputs.
    place: int | None = None  # on the shelf, if it is of the folder
    problem: str | None = None  # why it cannot be read
    is_gone: bool = False  # its file was removed or replaced

    @property
    def is_unread(self) -> bool:
        return not (self.read or self.problem or self.is_gone)


class Pictures:
    """A file that is replaced becomes a new picture, so that an id always means the same pixels."""

    def __init__(self, images: Sequence[str], reader: Reader, ignored: str, scratch: Path) -> None:
        """`ignored` is the key of the labels file, which may lie among the images."""
        self.reader, self.all, self.by_key = reader, list[Picture](), dict[str, Picture]()
        self._images, self._ignored, self._next_look = images, ignored, 0.0
        # Place n of the shelf belongs to picture `embedded_ids[n]`. The folder's images are added
        # as they are embedded, so that a head can read the new ones as one slice.
        self.shelf, self.embedded_ids = Shelf(scratch, keeps_codes=True), list[int]()
        self.bank: Bank | None = None  # made before any image is embedded, and never changed
        self.ordinary: list[Picture] = []  # what it is made from
        self.listed: list[Picture] = []  # the folder's, in an order that a restart keeps
        self._whole: dict[int, Read] = {}
        self.failure: str | None = None
        self.digest, self._waiting, self._sample = "", deque[Picture](), list[Picture]()
        self._stopping, self._has_work = threading.Event(), threading.Event()
        self._thread = threading.Thread()
        if not self.follow(self.look(at_once=True) or {}):
            raise UsageError("There is no file to label.", "Name a folder that holds images.")

    def live(self) -> list[Picture]:
        return list(self.by_key.values())

    def choose_ordinary(self, preferred: Sequence[str]) -> None:
        """Choose the images for the bank: those of these keys, and then the sample's first."""
        kept = (self.by_key[key] for key in preferred if key in self.by_key)
        by_key = {each.key: each for each in (*kept, *self._sample) if each.in_folder}
        self.ordinary = list(by_key.values())[
            : (BANK_IMAGES + SPARE) * bool(self.reader.patch_width)
        ]

    def at(self, place: int) -> Picture:
        return self.all[self.embedded_ids[place]]

    def whole(self, picture: Picture, keep: bool = True) -> Read:
        """All that was read of an embedded picture. With `keep`, it stays in memory."""
        assert picture.read
        if not (read := self._whole.get(picture.id)):
            read = picture.read if picture.place is None else self.shelf.whole(picture.place)
        read = compared(read, self.bank)
        if keep:
            self._whole[picture.id] = read
        return read

    def look(self, at_once: bool) -> Files | None:
        """List the folder's files, or return None if it was just scanned and not `at_once`."""
        if (started := time.monotonic()) < self._next_look and not at_once:
            return None
        paths = [path for path, _ in itertools.islice(each_image(self._images), MOST_PICTURES + 1)]
        if len(paths) > MOST_PICTURES:
            cause = f"There are more than {MOST_PICTURES:,} files."
            raise UsageError(cause, "Label a part of them, and `predict` the rest.")
        if any(split_box(path)[1] for path in paths):
            cause = "The page labels whole images, and that table has boxes."
            raise UsageError(cause, "Use `suggest --csv` and `predict`, which take boxes.")
        files = {
            key: (path, stamp_of(path)) for path, key in zip(paths, keys_of(paths), strict=True)
        }
        self._next_look = started + max(LEAST_BETWEEN_LOOKS, 20 * (time.monotonic() - started))
        return {key: each for key, each in files.items() if key != self._ignored and each[1]}

    def follow(self, files: Files) -> bool:
        """Take in what `look` has found. It returns whether anything has changed."""
        in_folder = {each.key: each for each in self.live() if each.in_folder}
        gone = [x for key, x in in_folder.items() if key not in files or files[key][1] != x.stamp]
        for picture in gone:
            picture.is_gone, picture.in_folder = True, False
            del self.by_key[picture.key]
        new = [
            self._added(key, *each, True) for key, each in files.items() if key not in self.by_key
        ]
        if gone or new:
            self.listed = [self.by_key[key] for key in files if self.by_key[key].in_folder]
            # The order is random, so that the first images to be embedded are a fair sample.
            ranked = sorted(
                (x for x in self.live() if x.in_folder), key=lambda x: sample_rank(x.key)
            )
            self._sample = ranked[:MOST_STUDIED]
            self.digest = digest([(as_text(each.key), each.stamp) for each in ranked])
            self._waiting.extend(sorted(new, key=lambda each: sample_rank(each.key)))
            self._has_work.set()
        return bool(gone or new)

    def wait_briefly(self) -> None:
        """Wait a moment for the embedding to finish, if only a few images are left."""
        deadline = time.monotonic() + BRIEFLY
        while 0 < self.unfinished <= MOST_WAITED_FOR and time.monotonic() < deadline:
            time.sleep(0.05)

    def include(self, path: str) -> Picture:
        """Find the picture for this path, or add it as an example from outside the folder."""
        return self.by_key.get(key := key_of(path)) or self._added(key, path, stamp_of(path), False)

    def include_example(self, example: Example) -> None:
        picture = self.include(from_text(example.path))
        picture.given = example.label
        if not picture.in_folder:
            picture.read = example.as_read

    def hurry(self, pictures: Iterable[Picture]) -> None:
        self._waiting.extendleft(each for each in pictures if not each.read)
        self._has_work.set()

    @property
    def unfinished(self) -> int:
        return sum(each.is_unread for each in self.all if each.in_folder)

    def sample(self) -> list[Read]:
        """The embedded part of the random sample from which a classifier learns the folder.

        Until the whole sample is embedded, it is cut to a power of two, so that the classifier is
        not rebuilt for every new image.
        """
        done = list(itertools.takewhile(lambda each: each.read or each.problem, self._sample))
        if len(done) < len(self._sample):
            done = done[: (1 << len(done).bit_length()) // 2]
        return [self.whole(each) for each in done if each.read]

    def start(self, given: Support) -> None:
        self._thread = threading.Thread(target=self._embed, args=[given], daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._has_work.set()
        if self._thread.is_alive():
            self._thread.join(timeout=5)  # the thread may be stuck in a long download

    def _added(self, key: str, path: str, stamp: Stamp | None, in_folder: bool) -> Picture:
        self.all.append(picture := Picture(len(self.all), key, path, stamp, in_folder))
        self.by_key[key] = picture
        return picture

    def _embed(self, given: Support) -> None:
        ranges = given.ranges
        try:
            batches = self.reader.batches([(x.path, x.path) for x in self.ordinary], ranges)
            ordinary = [each for batch in batches for each in batch if isinstance(each, Read)]
            self.bank = given.with_bank_from(ordinary, self.reader.patch_width).bank
            while not self._stopping.is_set():
                self._has_work.clear()
                taken = [self._waiting.popleft() for _ in range(min(BATCH, len(self._waiting)))]
                new = list({x.id: x for x in taken if x.is_unread}.values())
                for batch in self.reader.batches(
                    [(x.path, x.path) for x in new], ranges, self.bank
                ):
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
        # If none of the first images could be read, the first that can must serve as the bank.
        self.bank = self.bank or bank_among([read], self.reader.patch_width)
        read = compared(read, self.bank)
        if picture.in_folder:
            picture.place, read = len(self.shelf), self.shelf.add(read)
            self.embedded_ids.append(picture.id)
        picture.read = read
