"""Reading downloaded archives, and naming the one that is damaged."""

import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from mbtool.data.images import decode
from mbtool.data.sources.source import LabelledImages
from mbtool.files import damaged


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
    ) as error:
        raise damaged(archive, error, "Download it again.") from error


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
            yield "/".join(folders), decode(zipped.read(member))


def _is_image(path: PurePosixPath, depth: int) -> bool:
    # macOS adds a hidden ._name.png beside each file that it zips.
    hidden = path.name.startswith(".")
    return (
        path.suffix.lower() in (".png", ".jpg", ".jpeg") and len(path.parts) > depth and not hidden
    )
