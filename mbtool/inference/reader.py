"""From a user's images to a run's inputs."""

import itertools
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from mbtool.encoders.encoding import Encoding
from mbtool.episode import LARGEST_SIZE, InputFormat
from mbtool.errors import UsageError
from mbtool.images.decoding import AnyImage, UnreadableImage, read_input
from mbtool.images.folders import file_names_under
from mbtool.images.intake import content_of
from mbtool.images.value_ranges import ValueRanges
from mbtool.inference.answers import Skipped
from mbtool.names import as_text, from_text
from mbtool.runs.run import Run
from mbtool.uncertainty.altered_copies import fingerprint_of
from mbtool.workspace import Workspace

BATCH = 64
REMEMBERED_BYTES = 1 << 29
SMALLEST_SIZE = 28

Given = str | os.PathLike[str] | Image.Image | np.ndarray  # a path may be a folder
Named = tuple[str, str | AnyImage]  # a name, and a file's path or an image


class Read(NamedTuple):
    path: str
    content: str  # a digest of its pixels
    inputs: np.ndarray
    fingerprint: np.ndarray | None = None  # by which an altered copy is known


class Reader:
    """Reads images as a run's inputs, and caches up to `room` bytes for unchanged files."""

    def __init__(
        self, workspace: Workspace, run: Run, encoder_folder: Path | None, size: int | None
    ) -> None:
        self.wanted = _at_size(run, size) if size is not None else run.settings.inputs
        self.format, encoder = self.wanted.as_images, self.wanted.pretrained
        if not self.format.has_images or run.settings.recipe.transductive:
            raise UsageError(
                f"'{run.name}' cannot classify single images.",
                "Name builtin:photos, builtin:characters, or a run that is not transductive and "
                "was trained on images or on a pretrained encoder's features.",
            )
        if encoder_folder and not encoder:
            raise UsageError(f"'{run.name}' has no pretrained encoder.", "Leave out --encoder.")
        self.encoding = Encoding(workspace, encoder, encoder_folder) if encoder else None
        self.room, self._remembered = REMEMBERED_BYTES, dict[object, Read]()

    def inputs(self, pixels: list[np.ndarray]) -> np.ndarray:
        if self.encoding:
            return self.encoding.encode(np.stack(pixels))
        return np.stack(pixels) / np.float32(255)

    def batches(
        self, named: Iterable[Named], ranges: ValueRanges, size: int = BATCH
    ) -> Iterator[list[Read | Skipped]]:
        """Read the images in order, one batch at a time, as each batch is asked for."""
        remaining, reading = iter(named), repr((ranges.given, ranges.shared, ranges.is_settled))
        while batch := list(itertools.islice(remaining, size)):
            keys = [_identity(image, reading) for _, image in batch]
            known = [self._remembered.get(key) for key in keys]
            new = self._read(
                [each for each, read in zip(batch, known, strict=True) if not read], ranges
            )
            yield [
                read or self._kept(key, next(new)) for key, read in zip(keys, known, strict=True)
            ]

    def still_shows(self, path: str, content: str, ranges: ValueRanges) -> bool:
        """Whether the file still holds these pixels. Cameras reuse names for new pictures."""
        pixels = self._pixels(path, from_text(path), ranges)
        return not isinstance(pixels, str) and content_of(pixels) == content

    def _read(self, batch: list[Named], ranges: ValueRanges) -> Iterator[Read | Skipped]:
        decoded = [(as_text(name), self._pixels(name, image, ranges)) for name, image in batch]
        readable = [pixels for _, pixels in decoded if not isinstance(pixels, str)]
        inputs = iter(self.inputs(readable) if readable else ())
        for name, pixels in decoded:
            if isinstance(pixels, str):
                yield Skipped(name, pixels)
            else:
                yield Read(name, content_of(pixels), next(inputs), fingerprint_of(pixels))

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
            self.room -= read.inputs.nbytes
        return read


def each_image(given: Iterable[Given] | Given, prefix: str = "") -> Iterator[Named]:
    """Each image with its name: a file's path, or the position of an image in memory."""
    for position, each in enumerate(one_or_several(given)):
        if isinstance(each, str | os.PathLike):
            yield from ((name, name) for name in file_names_under(each))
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
