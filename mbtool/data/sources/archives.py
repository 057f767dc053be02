"""Reading downloaded archives, and naming the one that is damaged."""

import gzip
import tarfile
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from PIL import Image

from mbtool.data.sources.source import LabelledImages
from mbtool.images.decoding import decode
from mbtool.io.files import reading_archive

LARGEST_MEMBER = 1 << 28  # bytes


def unpacked(member: IO[bytes] | gzip.GzipFile) -> bytes:
    content = member.read(LARGEST_MEMBER + 1)
    if len(content) > LARGEST_MEMBER:
        raise ValueError(f"a file in it unpacks to more than {LARGEST_MEMBER >> 20} MB")
    return content


def tarred_files(archive: Path) -> Iterator[tuple[PurePosixPath, bytes]]:
    """Each file's path and content, in one pass. Call it within `reading_archive`."""
    with tarfile.open(archive, "r|*") as tarred:
        for member in tarred:
            if member.isfile() and (file := tarred.extractfile(member)):
                yield PurePosixPath(member.name), unpacked(file)


def tarred_images(archive: Path) -> Iterator[tuple[PurePosixPath, Image.Image]]:
    with reading_archive(archive):
        found = False
        for path, content in tarred_files(archive):
            if is_image(path, depth=1):
                found = True
                yield path, decode(content)
        if not found:
            raise ValueError("it holds no folders of PNG or JPEG images")


def images_in_archives(patterns: Iterable[str], folder: Path, depth: int = 1) -> LabelledImages:
    """Each image is labelled with the last `depth` folders of its path."""
    for pattern in patterns:
        for archive in sorted(folder.glob(pattern)):
            yield from _zipped_images(archive, depth)


def _zipped_images(archive: Path, depth: int) -> LabelledImages:
    with reading_archive(archive), zipfile.ZipFile(archive) as zipped:
        members = [name for name in zipped.namelist() if is_image(PurePosixPath(name), depth)]
        if not members:
            raise ValueError("it holds no folders of PNG or JPEG images")
        for member in members:
            folders = PurePosixPath(member).parts[-depth - 1 : -1]
            with zipped.open(member) as file:
                yield "/".join(folders), decode(unpacked(file))


def is_image(path: PurePosixPath, depth: int) -> bool:
    # macOS adds a hidden ._name.png beside each file that it zips.
    hidden = path.name.startswith(".")
    return (
        path.suffix.lower() in (".png", ".jpg", ".jpeg") and len(path.parts) > depth and not hidden
    )
