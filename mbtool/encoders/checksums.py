"""A checksum at the end of what is cached, so that damage is noticed before it changes an answer.

It is a CRC-32, which guards against accidents alone, and is quick enough to check at every start.
Being part of the file, it is renamed and copied with it. LiteRT and OpenVINO ignore it.
"""

import mmap
import os
import zlib
from pathlib import Path

MARK = b"mbtool:crc32"  # so that a run of zeros never passes for a checksum
LENGTH = len(MARK) + 4


def checksum_of(content: bytes | memoryview | mmap.mmap) -> bytes:
    return MARK + zlib.crc32(content).to_bytes(4, "little")


def append_checksum(path: Path) -> None:
    checksum = checksum_of(path.read_bytes())
    with path.open("ab") as file:
        file.write(checksum)


def stored_checksum(path: Path) -> bytes:
    with path.open("rb") as file:
        file.seek(-LENGTH, os.SEEK_END)
        return file.read()


def is_sound(path: Path) -> bool:
    """Whether the file is there, and ends in the checksum of all that comes before."""
    try:
        length = max(path.stat().st_size - LENGTH, 1)
        with (
            path.open("rb") as file,
            mmap.mmap(file.fileno(), length, access=mmap.ACCESS_READ) as content,
        ):
            return checksum_of(content) == stored_checksum(path)
    except (OSError, ValueError):
        return False
