"""Files that appear whole or not at all, and carry a format version."""

import errno
import glob
import hashlib
import io
import os
import re
import shutil
import tarfile
import uuid
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import h5py
import msgspec
from filelock import FileLock

from mbtool.errors import MbtoolError
from mbtool.io import privacy
from mbtool.io.migrations import Content, migrated, version_of

MOST_EXPANSION = 2000  # the most times that an array may exceed its file: gzip reaches about 1,000
SCRATCH_NAME = re.compile(r"\.(.+)\.[0-9a-f]{8}\.partial")
NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, 524)  # the last is from Lustre and DVS
# The file may be sound: it is the system that fails.
NO_FAULT_OF_THE_FILE = (errno.EACCES, errno.EPERM, errno.ENOSPC, errno.EMFILE, errno.ENOMEM)

Document = TypeVar("Document")


def scratch_name(path: Path) -> Path:
    """An unused hidden name beside `path`."""
    return path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """An unused path on the file system of `path`, in a folder that no other user can enter.

    Whatever is left there is removed.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    folder = scratch_name(path)
    try:
        # On Windows, what is made in a private folder would stay private once it is moved out.
        folder.mkdir(0o700 if os.name == "posix" else 0o777)
        yield folder / folder.name
    finally:
        remove_scratch(folder)


def remove_scratch(scratch: Path) -> None:
    if scratch.is_dir() and not scratch.is_symlink():
        shutil.rmtree(scratch, ignore_errors=True)  # never in place of the real error
    else:
        scratch.unlink(missing_ok=True)


def remove_scratch_beside(path: Path) -> None:
    """Remove scratch files that a killed process left. No other may be writing `path`."""
    for scratch in path.parent.glob(f".{glob.escape(path.name)}.{'[0-9a-f]' * 8}.partial"):
        remove_scratch(scratch)


@contextmanager
def lock_if_possible(path: Path) -> Iterator[None]:
    with ExitStack() as held:
        with suppress(OSError):
            held.enter_context(FileLock(path))
        yield


def without_locks(path: Path, error: OSError) -> MbtoolError:
    return MbtoolError(
        f"The file system of {path} cannot lock files (error {error.errno}). Nothing is damaged.",
        "Put the workspace on one that can, such as a local disk, with --workspace.",
    )


@contextmanager
def atomic_file(path: Path, sources: Iterable[Path] | None = None) -> Iterator[Path]:
    """Write to the yielded path; it becomes `path` only if the block succeeds.

    It is then no more readable than the file that it replaces, nor than its `sources`. By default
    those are all of the user's files that have been read.
    """
    with scratch_beside(path) as draft:
        yield draft
        privacy.restrict(draft, sources)
        privacy.restrict(draft, [path])
        draft.replace(path)


def append_to(path: Path, content: bytes) -> None:
    """Add to a file, which is made as private as `atomic_file` would make it."""
    if not path.exists():
        with atomic_file(path) as draft:
            draft.touch()
    privacy.restrict(path)
    with path.open("ab") as file:
        file.write(content)


def write_json(path: Path, document: Any, sources: Iterable[Path] | None = None) -> None:
    content = {"format_version": version_of(path.name), **msgspec.to_builtins(document)}
    with atomic_file(path, sources) as draft:
        draft.write_bytes(msgspec.json.format(msgspec.json.encode(content)) + b"\n")


def read_json(path: Path, schema: type[Document], remedy: str) -> Document:
    try:
        content = msgspec.json.decode(path.read_bytes(), type=dict)
        _check_version(path, content["format_version"])
        return msgspec.convert(migrated(path.name, content), schema)
    except (OSError, KeyError, TypeError, AttributeError, msgspec.MsgspecError) as error:
        raise damaged(path, error, remedy) from error


@contextmanager
def write_hdf5(path: Path, large_bytes: int = 0) -> Iterator[h5py.File]:
    """Write an HDF5 file atomically.

    HDF5 can crash on a full disk. So the file is built in memory, or, if `large_bytes` is given,
    on disk after a check that so many bytes are free.
    """
    with atomic_file(path) as draft:
        if large_bytes > shutil.disk_usage(draft.parent).free:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))
        content = io.BytesIO()
        with h5py.File(draft if large_bytes else content, "w", locking=False) as file:
            file.attrs["format_version"] = version_of(path.name)
            yield file
        if not large_bytes:
            draft.write_bytes(content.getbuffer())


def open_hdf5(path: Path) -> h5py.File:
    """Open with no lock, which some clusters lack. A file never changes once it has its name."""
    if not path.is_relative_to(Path(__file__).parents[1]):  # the built-in runs are no secret
        privacy.note(path)
    return h5py.File(path, "r", locking=False)


@contextmanager
def read_hdf5(path: Path, remedy: str) -> Iterator[h5py.File]:
    try:
        with open_hdf5(path) as file:
            _check_version(path, file.attrs["format_version"])
            if fault := file.visititems_links(lambda name, link: _fault_of(file, name, link)):
                raise OSError(fault)
            yield file
    except (OSError, KeyError) as error:
        raise damaged(path, error, remedy) from error


@contextmanager
def read_hdf5_content(path: Path, remedy: str) -> Iterator[Content]:
    """All of a file, brought up to date. An entry that the block finds amiss counts as damage."""

    def content_of(group: h5py.Group) -> Content:
        entries = {
            k: content_of(x) if isinstance(x, h5py.Group) else x[()] for k, x in group.items()
        }
        return {**group.attrs, **entries}

    with read_hdf5(path, remedy) as file:
        try:
            yield migrated(path.name, content_of(file))
        except msgspec.MsgspecError as error:
            raise damaged(path, error, remedy) from error


@contextmanager
def reading_archive(archive: Path) -> Iterator[None]:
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


def damaged(path: Path, error: Exception, remedy: str) -> MbtoolError:
    """The error for an unreadable file. It blames damage, unless the system is at fault."""
    if isinstance(error, OSError) and error.errno in NO_LOCKS:
        return without_locks(path, error)
    if isinstance(error, OSError) and error.errno in NO_FAULT_OF_THE_FILE:
        cause = f"{path} could not be read: {os.strerror(error.errno)}."
        return MbtoolError(cause, "Check its permissions and the free disk space.")
    return MbtoolError(f"{path} is damaged or incomplete ({error}).", remedy)


def digest(*values: Any) -> str:
    """A short, stable name for anything that JSON can hold."""
    return hashlib.sha256(msgspec.json.encode(values, order="sorted")).hexdigest()[:16]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _fault_of(file: h5py.File, name: str, link: object) -> str | None:
    """Why an entry is unsafe to read (it leads to another file, or is far too large), or None."""
    entry = file[name] if isinstance(link, h5py.HardLink) else None
    is_array = isinstance(entry, h5py.Dataset)
    if entry is None or (is_array and (entry.external or entry.is_virtual)):
        return f"its entry {name} points at another file"
    if is_array and entry.nbytes > MOST_EXPANSION * file.id.get_filesize():
        return f"its entry {name} is far larger than the file"
    return None


def _check_version(path: Path, version: int) -> None:
    if version > (newest := version_of(path.name)):
        raise MbtoolError(
            f"{path} has format version {version}; this mbtool reads up to {newest}.",
            "Upgrade mbtool.",
        )
