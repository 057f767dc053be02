"""From a user's images to a run's inputs."""

import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from mbtool.encoders.bank import Bank
from mbtool.encoders.conversion import bundled_encoders
from mbtool.encoders.encoding import Encoded, Encoding, SingleEncoding
from mbtool.episode import LARGEST_SIZE, InputFormat
from mbtool.errors import UsageError
from mbtool.images.decoding import AnyImage, UnreadableImage, read_input
from mbtool.images.folders import file_names_under
from mbtool.images.intake import content_of
from mbtool.images.query_table import is_query_table, names_in
from mbtool.images.value_ranges import ValueRanges
from mbtool.inference.answers import Skipped
from mbtool.inference.patches import Patches, all_compared, compared
from mbtool.names import as_text, from_text
from mbtool.process import runtime
from mbtool.process.threads import in_threads
from mbtool.runs.run import Run
from mbtool.uncertainty.altered_copies import fingerprint_of
from mbtool.workspace import Workspace

BATCH = 64
SHARE = 4  # images that one thread decodes and encodes at a time
REMEMBERED_BYTES = 1 << 29
SMALLEST_SIZE = 28

Given = str | os.PathLike[str] | Image.Image | np.ndarray  # a path may be a folder or a table
Named = tuple[str, str | AnyImage]  # a name, and a file's path or an image


class Read(NamedTuple):
    path: str
    content: str  # a digest of its pixels
    inputs: np.ndarray
    fingerprint: np.ndarray | None = None  # by which an altered copy is known
    patches: Patches | None = None


class Reader:
    """Reads images as a run's inputs, and caches up to `room` bytes for unchanged files."""

    def __init__(
        self, workspace: Workspace, run: Run, encoder_folder: Path | None, size: int | None
    ) -> None:
        self.wanted = _at_size(run, size) if size is not None else run.settings.inputs
        self.format, encoder = self.wanted.as_images, self.wanted.pretrained
        if not self.format.has_images or run.settings.transductive:
            raise UsageError(
                f"'{run.name}' cannot classify single images.",
                "Name builtin:photos, builtin:characters, or a run that is not transductive and "
                "was trained on images or on a pretrained encoder's features.",
            )
        if encoder_folder and not encoder:
            raise UsageError(f"'{run.name}' has no pretrained encoder.", "Leave out --encoder.")
        bundled = bundled_encoders(run)
        self.encoding = encoder and Encoding(workspace, encoder, encoder_folder, bundled)
        self.patch_width = encoder.patch_width if encoder else 0
        # One more than the cores, so that none is idle while a thread waits for the disk.
        self._threads = runtime.cores() + 1 if encoder and not encoder.drawings else 1
        self.room, self._remembered = REMEMBERED_BYTES, dict[object, Read]()

    def keep_nothing(self) -> None:
        """Remember no image, in memory or in the cache: a server's images are other people's."""
        self.room = 0
        for part in self.encoding.parts if self.encoding else ():
            if isinstance(part, SingleEncoding):
                part.is_cached = False

    def encoded(self, paths: Sequence[str], pixels: Sequence[np.ndarray]) -> list[Read]:
        """The images as the run sees them, before any bank has added its blocks."""
        if not pixels:
            return []
        stacked = np.stack(pixels)
        inputs, codes = (
            self.encoding.encode(stacked) if self.encoding else Encoded(stacked / np.float32(255))
        )
        patches = [None] * len(paths) if codes is None else [Patches(x.copy()) for x in codes]
        columns = paths, map(content_of, pixels), inputs, map(fingerprint_of, pixels), patches
        return list(map(Read, *columns))

    def batches(
        self, named: Iterable[Named], ranges: ValueRanges, bank: Bank | None = None
    ) -> Iterator[list[Read | Skipped]]:
        """Read the images in order, one batch at a time, as each batch is asked for."""
        remaining, reading = iter(named), repr((ranges.given, ranges.shared, ranges.is_settled))
        while batch := list(itertools.islice(remaining, BATCH)):
            keys = [_identity(image, reading) for _, image in batch]
            known = {key: read for key in keys if (read := self._remembered.get(key))}
            known = dict(zip(known, all_compared(list(known.values()), bank), strict=True))
            self._remembered |= known
            unknown = [each for each, key in zip(batch, keys, strict=True) if key not in known]
            new = self._read(unknown, ranges, bank)
            yield [known.get(key) or self._kept(key, next(new)) for key in keys]

    def still_shows(self, path: str, content: str, ranges: ValueRanges) -> bool:
        """Whether the file still holds these pixels. Cameras reuse names for new pictures."""
        pixels = self._pixels(path, from_text(path), ranges)
        return not isinstance(pixels, str) and content_of(pixels) == content

    def _read(
        self, batch: list[Named], ranges: ValueRanges, bank: Bank | None
    ) -> Iterator[Read | Skipped]:
        """Each thread takes a few images all the way, so that decoding overlaps with encoding."""

        def through(share: list[Named]) -> list[Read | Skipped]:
            decoded = [(as_text(name), self._pixels(name, image, ranges)) for name, image in share]
            readable = [(name, x) for name, x in decoded if not isinstance(x, str)]
            read = iter(self.encoded([x for x, _ in readable], [x for _, x in readable]))
            return [
                Skipped(name, x) if isinstance(x, str) else compared(next(read), bank)
                for name, x in decoded
            ]

        size = max(min(SHARE, len(batch) // self._threads), 1) if self._threads > 1 else BATCH
        shares = [batch[start : start + size] for start in range(0, len(batch), size)]
        return itertools.chain(*in_threads(through, shares, self._threads))

    def _pixels(self, name: str, image: str | AnyImage, ranges: ValueRanges) -> np.ndarray | str:
        """The image's pixels, or the reason that it cannot be read."""
        try:
            source = Path(image) if isinstance(image, str) else image
            return read_input(source, self.format, ranges, as_text(name))
        except UnreadableImage as reason:
            return as_text(reason)

    def _kept(self, key: object, read: Read | Skipped) -> Read | Skipped:
        if key and isinstance(read, Read) and self.room > 0:
            self._remembered[key] = read
            code = read.patches and read.patches.code
            self.room -= read.inputs.nbytes + (0 if code is None else len(code))
        return read


def each_image(given: Iterable[Given] | Given, prefix: str = "") -> Iterator[Named]:
    """Each image with its name: a file's path, or the position of an image in memory."""
    for position, each in enumerate(one_or_several(given)):
        if isinstance(each, str | os.PathLike):
            names = names_in(each) if is_query_table(each) else file_names_under(each)
            yield from ((name, name) for name in names)
        else:
            yield f"{prefix}#{position}", each


def one_or_several(given: Any) -> Iterable[Any]:
    return [given] if isinstance(given, str | os.PathLike | Image.Image) else given


def _identity(image: object, reading: str) -> object:
    """A cache key that changes when the file does, or None for anything but a file."""
    try:
        status = os.stat(image) if isinstance(image, str) else None  # noqa: PTH116 (Path is slow)
    except (OSError, ValueError):
        return None
    return status and (image, status.st_ino, status.st_ctime_ns, status.st_size, reading)


def _at_size(run: Run, size: int) -> InputFormat:
    inputs = run.settings.inputs
    if size == inputs.as_images.size:
        return inputs
    if not inputs.pretrained or inputs.pretrained.drawings:
        cause = f"'{run.name}' sees only images of {inputs.as_images.size} px."
        raise UsageError(cause, "Leave out --size.")
    if run.saved_support.exists():
        raise UsageError(
            f"'{run.name}' keeps its examples as they looked at {inputs.pretrained.size} px.",
            "Leave out --size, or give the examples again to the run that it was saved from.",
        )
    if not SMALLEST_SIZE <= size <= LARGEST_SIZE:
        raise UsageError(f"The size is {size} px.", f"Give {SMALLEST_SIZE} to {LARGEST_SIZE}.")
    return replace(inputs, pretrained=inputs.pretrained.at_size(size))
