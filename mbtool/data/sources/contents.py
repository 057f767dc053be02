"""Telling whether a source's files have changed. Names, sizes and times can all stay the same."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from mbtool.io.files import digest, file_digest
from mbtool.process import runtime
from mbtool.process.progress import track
from mbtool.process.threads import thread_pool

FILES_AT_ONCE = 256


def digest_of_files(named: Sequence[tuple[str, Path]]) -> str:
    """A digest of what the files hold, and of the name, such as a class, that goes with each."""
    lots = [named[at : at + FILES_AT_ONCE] for at in range(0, len(named), FILES_AT_ONCE)]
    with thread_pool(runtime.cores()) as threads:
        by_lot = threads.map(lambda lot: [(name, file_digest(file)) for name, file in lot], lots)
        return digest(list(track(chain.from_iterable(by_lot), len(named), "Checking the files")))
