"""A user's archive of class folders, unpacked for as long as it is read."""

import itertools
import shutil
import tarfile
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from mbtool.errors import MbtoolError
from mbtool.images.folders import files_under
from mbtool.io.files import reading_archive
from mbtool.io.temporary import TemporaryFolder

ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
MOST_UNPACKED_BYTES = 50 << 30
DEEPEST = 100  # folders: Python unpacks and removes them by recursion
UNPACK_IT = "Unpack it yourself, and name the folder."


def is_archive(path: Path) -> bool:
    return path.is_file() and path.name.lower().endswith(ARCHIVE_SUFFIXES)


@contextmanager
def unpacked(archive: Path) -> Iterator[tuple[Path, Path]]:
    """Unpack to a temporary folder. Yields that, and the folder in it that holds the classes."""
    with TemporaryFolder() as top:
        root = top
        room = min(MOST_UNPACKED_BYTES, shutil.disk_usage(top).free)
        with reading_archive(archive):
            (_unzip if archive.suffix.lower() == ".zip" else _untar)(archive, top, room)
        # Archives wrap their classes in a folder or two, with perhaps a README beside.
        while len(tops := {_top(file, root) for file in files_under(root)} - {None}) == 1:
            root /= str(tops.pop())
        yield top, root


def _unzip(archive: Path, folder: Path, room: int) -> None:
    try:  # macOS and Linux write UTF-8 names without saying so
        zipped = zipfile.ZipFile(archive, metadata_encoding="utf-8")
    except UnicodeDecodeError:  # Windows keeps to the format's own code page
        zipped = zipfile.ZipFile(archive)
    with zipped:
        _check_room(archive, (each.file_size for each in zipped.infolist()), room)
        _check_depth(archive, zipped.namelist())
        for member in zipped.infolist():
            member.filename = member.filename.replace("\\", "/")  # as PowerShell writes them
            try:
                zipped.extract(member, folder)
            except RuntimeError as error:
                cause = f"{archive} has a password, or a compression that mbtool cannot read."
                raise MbtoolError(cause, UNPACK_IT) from error


def _untar(archive: Path, folder: Path, room: int) -> None:
    with tarfile.open(archive) as tarred:
        _check_room(archive, (each.size for each in tarred), room)
        _check_depth(archive, tarred.getnames())
        tarred.extractall(folder, [each for each in tarred if each.isfile()], filter="data")


def _top(file: Path, root: Path) -> str | None:
    parts = file.relative_to(root).parts
    return parts[0] if len(parts) > 1 else None


def _check_depth(archive: Path, names: list[str]) -> None:
    if any(name.count("/") + name.count("\\") > DEEPEST for name in names):
        raise MbtoolError(f"{archive} nests its folders more than {DEEPEST} deep.", UNPACK_IT)


def _check_room(archive: Path, sizes: Iterable[int], room: int) -> None:
    """Refuse an archive that is too large, stopping early: listing a compressed tar unpacks it."""
    if any(needed > room for needed in itertools.accumulate(sizes)):
        raise MbtoolError(
            f"{archive} unpacks to more than the {room >> 30} GB that there is room for.", UNPACK_IT
        )
