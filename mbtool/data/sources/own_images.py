"""A user's own labelled images: a folder per class, an archive of those, or a CSV of path,label."""

import itertools
import logging
import shutil
import tarfile
import tempfile
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from mbtool.data.folders import LabelledPath, as_text, files_under, labelled_paths
from mbtool.data.images import UnreadableImage, from_pixels, upright
from mbtool.data.intake import Intake
from mbtool.data.sources.archives import reading
from mbtool.data.sources.source import LabelledImages, Source, split_at_random
from mbtool.episode import EpisodeSettings, InputFormat
from mbtool.errors import MbtoolError
from mbtool.files import digest, file_digest
from mbtool.workspace import name_from

ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
MOST_UNPACKED_BYTES = 50 << 30
DRAWING_SIZE, PHOTO_SIZE = 28, 84
IMAGES_SAMPLED = 50

log = logging.getLogger(__name__)


@contextmanager
def source_at(path: Path, size: int | None, wanted: InputFormat | None) -> Iterator[Source]:
    """Unless a run wants them in its format, the images are judged to be drawings or photos."""
    with _unpacked(path) as root:
        files = labelled_paths(root)
        wanted = wanted or _format_of(files, size)
        intake = Intake(wanted)
        base = root if root.is_dir() else root.parent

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

        stem = path.resolve().name.removesuffix(path.suffix * path.is_file()).removesuffix(".tar")
        yield Source(
            name=name_from(as_text(stem)),
            size=wanted.size,
            channels=wanted.channels,
            episodes=EpisodeSettings(ways=5, shots=(1, 15), queries=5),
            split_rule=split_at_random,
            fetch=images,
            digest=digest(wanted.drawings, [(label, _content(file)) for file, label in files]),
            intake=intake,
            uneven=True,
        )


@contextmanager
def _unpacked(path: Path) -> Iterator[Path]:
    if not (path.is_file() and path.name.lower().endswith(ARCHIVE_SUFFIXES)):
        yield path
        return
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        room = min(MOST_UNPACKED_BYTES, shutil.disk_usage(root).free)
        with reading(path):
            if path.suffix.lower() == ".zip":
                with zipfile.ZipFile(path, metadata_encoding="utf-8") as zipped:
                    _check_room(path, (each.file_size for each in zipped.infolist()), room)
                    zipped.extractall(root)
            else:
                with tarfile.open(path) as tarred:
                    _check_room(path, (each.size for each in tarred), room)
                    members = [each for each in tarred if each.isfile()]
                    tarred.extractall(root, members, filter="data")
        # Archives wrap their classes in a folder or two, with perhaps a README beside.
        while len(tops := {_top(file, root) for file in files_under(root)} - {None}) == 1:
            root /= str(tops.pop())
        yield root


def _top(file: Path, root: Path) -> str | None:
    parts = file.relative_to(root).parts
    return parts[0] if len(parts) > 1 else None


def _check_room(archive: Path, sizes: Iterable[int], room: int) -> None:
    """It stops at the first file too many: listing a compressed tar means unpacking it."""
    if any(needed > room for needed in itertools.accumulate(sizes)):
        raise MbtoolError(
            f"{archive} unpacks to more than the {room >> 30} GB that there is room for.",
            "Unpack it yourself, and name the folder.",
        )


def _content(file: Path) -> str | None:
    with suppress(OSError):
        return file_digest(file) if file.is_file() else None
    return None


def _shown(file: Path, base: Path) -> str:
    return str(file.relative_to(base) if file.is_relative_to(base) else file)


def _format_of(files: list[LabelledPath], size: int | None) -> InputFormat:
    """Drawings are grey, and nearly all of their edge is one tone, near black or near white."""
    sides, drawings = [], []
    for file, _ in files[:: max(1, len(files) // IMAGES_SAMPLED)]:
        with suppress(UnreadableImage):
            image = upright(file)
            pixels = np.asarray(image.convert("RGB").resize((32, 32)), int)
            edge = np.concatenate([pixels[[0, -1]].ravel(), pixels[:, [0, -1]].ravel()])
            plain = max(np.mean(edge < 32), np.mean(edge > 191)) > 0.9
            drawings.append(plain and np.ptp(pixels, axis=-1).mean() < 8)
            sides.append(max(image.size))
    if sum(drawings) > 0.9 * len(drawings):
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
