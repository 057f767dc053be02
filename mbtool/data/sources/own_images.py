"""A user's own labelled images: a folder per class, an archive of those, or a CSV of path,label."""

import heapq
import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from mbtool.data.class_splits import in_split_folders
from mbtool.data.sources.source import LabelledImages, Source, split_at_random
from mbtool.episode import EpisodeSettings, InputFormat
from mbtool.errors import MbtoolError
from mbtool.images.boxes import with_box
from mbtool.images.decoding import UnreadableImage, from_pixels, read_input, survey, upright
from mbtool.images.drawings import background_of
from mbtool.images.intake import STRAY, Intake, content_of
from mbtool.images.label_source import LabelSource
from mbtool.images.labelled import labelled_images
from mbtool.images.reference import ImageRef
from mbtool.images.sources import warnings_of_guesses
from mbtool.images.value_ranges import ValueRange, ValueRanges
from mbtool.io.files import digest, file_digest
from mbtool.names import as_text
from mbtool.workspace import name_from

READING_VERSION = 3  # raise it when decoding changes, so that older conversions are not reused
DRAWING_SIZE, PHOTO_SIZE = 28, 84
IMAGES_SAMPLED = 50

log = logging.getLogger(__name__)


@contextmanager
def source_at(
    source: LabelSource,
    size: int | None,
    wanted: InputFormat | None,
    value_range: ValueRange | None,
) -> Iterator[Source]:
    """A source of a user's images, in the `wanted` format or else as drawings or photos."""
    path = Path(source)
    with labelled_images(source, in_split_folders) as listing:
        if listing.problem:
            raise listing.problem
        for warning in (*listing.warnings, *warnings_of_guesses([listing], "They are left out")):
            log.warning("%s", warning)
        labels = [each for each in listing.labels if each.name and not each.is_guess]
        ranges, intake = ValueRanges(value_range), Intake()
        survey((each.image for each in labels), ranges)
        wanted = wanted or _format_of([each.image for each in labels], size, ranges)

        def images(_scratch: Path, _folder: Path | None) -> LabelledImages:
            intake.skipped += [(_shown(each, listing.root), STRAY) for each in listing.strays]
            firsts: dict[str, np.ndarray] = {}  # kept back until their class has a second image
            for image, name, *_ in labels:
                try:
                    pixels = read_input(image, wanted, ranges)
                except UnreadableImage as reason:
                    intake.skipped.append((_shown(image, listing.root), as_text(reason)))
                    continue
                if not intake.admit(_shown(image, listing.root), name, content_of(pixels)):
                    continue
                if intake.counts[name] == 1:
                    firsts[name] = pixels
                    continue
                if name in firsts:
                    yield name, from_pixels(firsts.pop(name))
                yield name, from_pixels(pixels)
            _account(path, intake, ranges, lone=list(firsts))

        splits, files = listing.splits, [(each.name, each.image) for each in labels]
        strays = ((None, image) for image in listing.strays)
        in_order = heapq.merge(files, strays, key=lambda each: Path(each[1].path).parts)
        contents = [(name, _content(image)) for name, image in in_order]
        described = [READING_VERSION, wanted.drawings, value_range, contents]
        suffix = path.suffix if path.is_file() else ""
        stem = path.resolve().name.removesuffix(suffix).removesuffix(".tar")
        yield Source(
            name=name_from(as_text(stem)),
            size=wanted.size,
            channels=wanted.channels,
            episodes=EpisodeSettings(ways=5, shots=(1, 15), queries=5),
            split_rule=(lambda _names: dict(splits)) if splits else split_at_random,
            fetch=images,
            digest=digest(*described, splits) if splits else digest(*described),
            intake=intake,
            uneven=True,
        )


def _content(image: ImageRef) -> str | None:
    """A digest of the image's file, with the box if the image is only a part of that."""
    with suppress(OSError):
        if image.file and image.file.is_file():
            return with_box(file_digest(image.file), image.box)
    return None


def _shown(image: ImageRef, base: Path) -> str:
    path = Path(image.path)
    return ImageRef(
        str(path.relative_to(base) if path.is_relative_to(base) else path), image.box
    ).name


def _format_of(files: list[ImageRef], size: int | None, ranges: ValueRanges) -> InputFormat:
    """Guess the images' format. Drawings are grey, with edges nearly all black or all white."""
    sides, drawings = [], []
    for file in files[:: max(1, len(files) // IMAGES_SAMPLED)]:
        with suppress(UnreadableImage):
            image = upright(file, ranges)
            pixels = np.asarray(image.convert("RGB").resize((32, 32)), int)
            plain = background_of(pixels[None], strict=True) != "mixed"
            drawings.append(plain and np.ptp(pixels, axis=-1).mean() < 8)
            sides.append(max(image.size))
    if drawings.count(True) > 0.9 * len(drawings):
        return InputFormat(size or DRAWING_SIZE, 1, drawings=True)
    return InputFormat(size or min(PHOTO_SIZE, max([4, *sides])), 3, drawings=False)


def _account(path: Path, intake: Intake, ranges: ValueRanges, lone: list[str]) -> None:
    for file, reason in intake.skipped:
        log.warning("Skipped %s: %s.", file, reason)
    for warning in (*ranges.warnings(), *intake.warnings()):
        log.warning("%s", warning)
    if lone:
        log.warning("Left out, as one image cannot be both shown and asked: %s.", ", ".join(lone))
    intake.counts -= Counter(lone)
    if len(intake.counts) < 2:
        raise MbtoolError(
            f"{path} has fewer than two classes with two readable images each.",
            "Give it a folder per class, or list the images in a CSV file of path,label.",
        )
