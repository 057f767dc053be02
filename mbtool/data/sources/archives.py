"""Reading downloaded archives, and naming the one that is damaged."""

import gzip
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

from PIL import Image

from mbtool.data.images import decode
from mbtool.data.sources.source import LabelledImages
from mbtool.files import damaged

LARGEST_MEMBER = 1 << 28  # bytes


@contextmanager
def reading(archive: Path) -> Iterator[None]:
    try:
        yield
    except (
        OSError,
        EOFError,
        ValueError,
        zipfile.BadZipFile,
        tarfile.TarError,
        zlib.error,
        Image.DecompressionBombError,
    ) as error:
        raise damaged(archive, error, "Download it again.") from error


def unpacked(member: IO[bytes] | gzip.GzipFile) -> bytes:
    content = member.read(LARGEST_MEMBER + 1)
    if len(content) > LARGEST_MEMBER:
        raise ValueError(f"a file in it unpacks to more than {LARGEST_MEMBER >> 20} MB")
    return content


def images_in_archives(patterns: Iterable[str], folder: Path, depth: int = 1) -> LabelledImages:
    """Each image is labelled with the last `depth` folders of its path."""
    for pattern in patterns:
        for archive in sorted(folder.glob(pattern)):
            yield from _zipped_images(archive, depth)


def _zipped_images(archive: Path, depth: int) -> LabelledImages:
    with reading(archive), zipfile.ZipFile(archive) as zipped:
        members = [name for name in zipped.namelist() if _is_image(PurePosixPath(name), depth)]
        if not members:
            raise ValueError("it holds no folders of PNG or JPEG images")
        for member in members:
            folders = PurePosixPath(member).parts[-depth - 1 : -1]
            with zipped.open(member) as file:
                yield "/".join(folders), decode(unpacked(file))


def _is_image(path: PurePosixPath, depth: int) -> bool:
    # macOS adds a hidden ._name.png beside each file that it zips.
    hidden = path.name.startswith(".")
    return (
        path.suffix.lower() in (".png", ".jpg", ".jpeg") and len(path.parts) > depth and not hidden
    )
