"""What killed commands have left in the system's temporary folder."""

import os
import re
import tempfile
import time
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil
from filelock import FileLock

from mbtool.io import temporary
from mbtool.runs.run import CLASSIFIER_FILES, MANIFEST_FILE

SETTLING_SECONDS = 60  # within which a new folder has its lock
CLOCK_ERROR_SECONDS = 2  # between a process's time of starting and a file's time
LOCKED_PREFIXES = (temporary.PREFIX, "mbtool-unpacked-")
TEMPORARY_NAME = re.compile(r"(.+)[a-z0-9_]{8}")  # a prefix, and what `tempfile` adds to it
BUNDLE_FILES = {MANIFEST_FILE, *CLASSIFIER_FILES}


def abandoned_folders() -> Iterator[Path]:
    """This user's temporary folders that mbtool made, and that no running process can be using."""
    first_start = cache(_first_start_of_another_mbtool)
    for folder in Path(tempfile.gettempdir()).iterdir():
        is_abandoned = False
        with suppress(OSError, zipfile.BadZipFile):  # it is in use, has gone, or is not ours
            if folder.name.startswith(LOCKED_PREFIXES) and _is_own_folder(folder):
                is_abandoned = _has_free_lock(folder)
            elif _is_own_folder(folder) and _never_had_a_lock(folder):
                # Only a process that is older than the folder can have made it.
                is_abandoned = folder.stat().st_mtime + CLOCK_ERROR_SECONDS < first_start()
        if is_abandoned:
            yield folder


def _is_own_folder(path: Path) -> bool:
    is_own = not hasattr(os, "getuid") or path.lstat().st_uid == os.getuid()
    return is_own and path.is_dir() and not path.is_symlink()


def _has_free_lock(folder: Path) -> bool:
    if not {each.name for each in folder.iterdir()} <= {temporary.LOCK, temporary.FILES}:
        return False
    is_new = time.time() - folder.stat().st_mtime < SETTLING_SECONDS
    if is_new and not (folder / temporary.FILES).is_dir():
        return False
    with FileLock(folder / temporary.LOCK).acquire(blocking=False):
        return True


def _never_had_a_lock(folder: Path) -> bool:
    """Whether it is a folder as earlier releases made them, judged by its name and its files."""
    if not (named := TEMPORARY_NAME.fullmatch(folder.name)):
        return False
    names = {each.name for each in folder.iterdir()}
    match named[1]:
        case "mbtool-serve-":
            return names <= {"upload"}
        case "mbtool-bundle-":
            return names <= BUNDLE_FILES or names >= BUNDLE_FILES  # it may hold its encoder too
        case "tmp" if names == {"bundle"} and (folder / "bundle").is_file():  # for a cluster
            with zipfile.ZipFile(folder / "bundle") as archive:
                return MANIFEST_FILE in archive.namelist()
        case "tmp":  # a bundle in the making
            return names == BUNDLE_FILES
    return False


def _first_start_of_another_mbtool() -> float:
    """When the oldest of this user's other processes that may be running mbtool began."""
    own, starts = psutil.Process(), [float("inf")]
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process != own and process.username() == own.username() and _may_be_mbtool(process):
                starts.append(process.create_time())
    return min(starts)


def _may_be_mbtool(process: psutil.Process) -> bool:
    """Any Python program may import mbtool. It has then loaded the library for HEIC images."""
    with suppress(psutil.AccessDenied, AttributeError):  # macOS does not list a process's libraries
        return any("pi_heif" in each.path for each in process.memory_maps())
    return bool(re.search("python|mbtool", process.name(), re.I))
