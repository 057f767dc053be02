"""A user's own labelled images: a folder per class, an archive of those, or a CSV of path,label."""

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
from mbtool.images.boxes import split_box, with_box
from mbtool.images.decoding import UnreadableImage, from_pixels, survey, upright
from mbtool.images.drawings import background_of
from mbtool.images.folders import LabelledPath
from mbtool.images.intake import Intake
from mbtool.images.label_source import LabelSource
from mbtool.images.labelled import labelled_images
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
    with labelled_images(source, in_split_folders) as labelled:
        if labelled.problem:
            raise labelled.problem
        files, base, ranges = labelled.files, labelled.root, ValueRanges(value_range)
        for warning in labelled.warnings:
            log.warning("%s", warning)
        if labelled.guesses:
            log.warning(
                "%d labels of %s are guesses that no one has checked, and are left out.",
                len(labelled.guesses),
                path,
            )
        survey((file for file, label in files if label), ranges)
        wanted = wanted or _format_of(files, size, ranges)
        intake = Intake(wanted, ranges)
        contents = [(label, _content(file)) for file, label in files]

        def images(_scratch: Path, _folder: Path | None) -> LabelledImages:
            named = ((_shown(file, base), file, label) for file, label in files)
            firsts: dict[str, np.ndarray] = {}  # kept back until their class has a second image
            for _, label, _, pixels in intake.read(named):
                if intake.counts[label] == 1:
                    firsts[label] = pixels
                    continue
                if label in firsts:
                    yield label, from_pixels(firsts.pop(label))
                yield label, from_pixels(pixels)
            _account(path, intake, lone=list(firsts))

        splits = labelled.splits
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


def _content(image: Path) -> str | None:
    """A digest of the image's file, with the box if the image is only a part of that."""
    name, box = split_box(str(image))
    with suppress(OSError):
        return with_box(file_digest(Path(name)), box) if Path(name).is_file() else None
    return None


def _shown(file: Path, base: Path) -> str:
    return str(file.relative_to(base) if file.is_relative_to(base) else file)


def _format_of(files: list[LabelledPath], size: int | None, ranges: ValueRanges) -> InputFormat:
    """Guess the images' format. Drawings are grey, with edges nearly all black or all white."""
    sides, drawings = [], []
    for file, _ in files[:: max(1, len(files) // IMAGES_SAMPLED)]:
        with suppress(UnreadableImage):
            image = upright(file, ranges, as_text(file))
            pixels = np.asarray(image.convert("RGB").resize((32, 32)), int)
            plain = background_of(pixels[None], strict=True) != "mixed"
            drawings.append(plain and np.ptp(pixels, axis=-1).mean() < 8)
            sides.append(max(image.size))
    if drawings.count(True) > 0.9 * len(drawings):
        return InputFormat(size or DRAWING_SIZE, 1, drawings=True)
    return InputFormat(size or min(PHOTO_SIZE, max([4, *sides])), 3, drawings=False)


def _account(path: Path, intake: Intake, lone: list[str]) -> None:
    for file, reason in intake.skipped:
        log.warning("Skipped %s: %s.", file, reason)
    for warning in intake.warnings():
        log.warning("%s", warning)
    if lone:
        log.warning("Left out, as one image cannot be both shown and asked: %s.", ", ".join(lone))
    intake.counts -= Counter(lone)
    if len(intake.counts) < 2:
        raise MbtoolError(
            f"{path} has fewer than two classes with two readable images each.",
            "Give it a folder per class, or list the images in a CSV file of path,label.",
        )
