"""Folders in the system's temporary folder, which `mbtool clean` removes if we are killed."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

PREFIX, LOCK, FILES = "mbtool-temporary-", "lock", "files"
OPEN_FILES = Path("/proc/self/fd")


class TemporaryFolder:
    """A private folder, which lasts until `remove`, the end of a `with`, or this object's end.

    A lock tells `clean` that it is in use. The system frees that however the process ends.
    """

    def __init__(self) -> None:
        outer, undoing = Path(tempfile.mkdtemp(prefix=PREFIX)), ExitStack()
        undoing.callback(shutil.rmtree, outer, ignore_errors=True)
        self._removal = weakref.finalize(self, undoing.close)
        with suppress(OSError):  # where files cannot be locked, `clean` leaves them alone
            undoing.enter_context(FileLock(outer / LOCK, thread_local=False))
        self.path = outer / FILES
        self.path.mkdir()

    def remove(self) -> None:
        self._removal()

    def __enter__(self) -> Path:
        return self.path

    def __exit__(self, *_: object) -> None:
        self.remove()


@contextmanager
def as_file(content: bytes) -> Iterator[Path]:
    """On Linux the file is in memory and has no name, so it cannot outlast the process."""
    if hasattr(os, "memfd_create") and OPEN_FILES.is_dir():
        with os.fdopen(os.memfd_create("content"), "wb") as file:
            file.write(content)
            file.flush()
            yield OPEN_FILES / str(file.fileno())
    else:
        with TemporaryFolder() as folder:
            (path := folder / "content").write_bytes(content)
            yield path
