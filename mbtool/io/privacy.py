"""What mbtool writes is no more readable than the files that it was made from.

Readers `note` each of the user's files, and writers `restrict` each new file before it gets its
name. The notes are kept for the whole process, since any result may draw on any earlier input.
"""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

READABLE_BY_ALL = stat.S_IRGRP | stat.S_IROTH
ONLY_THE_OWNER = -1  # in place of a group's id

# For each input that not everyone may read, the group that may.
_noted = set[int]()


def note(source: str | os.PathLike[str]) -> None:
    """Keep all that is written from now on as private as this file or folder."""
    _noted.update(_groups_reading([source]))


def forget() -> None:
    _noted.clear()


def restrict(path: Path, sources: Iterable[Path] | None = None) -> None:
    """Shut out of a file or folder whoever may not read its sources, by default all noted ones."""
    if not (groups := set(_noted) if sources is None else _groups_reading(sources)):
        return
    with suppress(OSError):  # some file systems have no modes
        status = path.stat()
        denied = stat.S_IRWXO | (0 if groups == {status.st_gid} else stat.S_IRWXG)
        if status.st_mode & denied:
            path.chmod(stat.S_IMODE(status.st_mode) & ~denied)


def make_folder(folder: Path) -> None:
    """Make a folder for results, whose names tell of the images too. One that exists is left be."""
    if not folder.is_dir():
        folder.mkdir(parents=True, exist_ok=True)
        restrict(folder)


def _groups_reading(sources: Iterable[str | os.PathLike[str]]) -> set[int]:
    groups = set()
    for source in sources:
        with suppress(OSError, ValueError):  # what is not there is not read either
            status = os.stat(source)  # noqa: PTH116 (Path is slow)
            if status.st_mode & READABLE_BY_ALL != READABLE_BY_ALL:
                groups.add(status.st_gid if status.st_mode & stat.S_IRGRP else ONLY_THE_OWNER)
    return groups
