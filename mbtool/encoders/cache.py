"""Embeddings kept as they are made, so that no image goes through an encoder twice."""

import hashlib
import logging
import os
import sqlite3
from pathlib import Path
from typing import Any

import diskcache
import numpy as np

from mbtool.batching import Encode
from mbtool.errors import UsageError

BATCH = 8  # an interruption loses at most these
DEFAULT_MEGABYTES = 1024
FOLDER_NAME = "embeddings"

log = logging.getLogger(__name__)


class CachedEncoder:
    """Keys cover the pixels after preprocessing, and the encoder's `identity`."""

    def __init__(self, encode: Encode, identity: str, folder: Path) -> None:
        self.encode, self.identity = encode, identity.encode()
        self.folder, self.capacity = folder / FOLDER_NAME, _capacity()

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        keys = [hashlib.sha256(self.identity + image.tobytes()).digest() for image in pixels]
        vectors = self._exchange(keys, {})
        missing = [row for row, key in enumerate(keys) if key not in vectors]
        for start in range(0, len(missing), BATCH):
            rows = missing[start : start + BATCH]
            encoded = self.encode(pixels[rows]).astype("<f4")
            new = {keys[row]: each.tobytes() for row, each in zip(rows, encoded, strict=True)}
            self._exchange([], new)
            vectors |= new
        return np.stack([np.frombuffer(vectors[key], "<f4") for key in keys])

    def _exchange(self, wanted: list[bytes], new: dict[bytes, bytes]) -> dict[bytes, bytes]:
        """Keep the new vectors, and give those of the wanted that are there."""
        if not self.capacity:
            return {}
        try:
            with self._opened() as cache, cache.transact(retry=True):
                for key, vector in new.items():
                    cache[key] = vector
                return {key: vector for key in wanted if (vector := cache.get(key))}
        except (sqlite3.Error, OSError) as error:  # damaged or read-only: the answers need it not
            log.warning("Not using %s (%s). `mbtool clean` removes it.", self.folder, error)
            self.capacity = 0
            return {}

    def _opened(self) -> diskcache.Cache:
        return diskcache.Cache(
            self.folder,
            disk=_BytesOnly,
            size_limit=self.capacity,
            eviction_policy="least-recently-used",
            disk_min_file_size=1 << 30,  # all in the one database
            sqlite_journal_mode="delete",  # the default needs memory maps, which NFS lacks
        )


class _BytesOnly(diskcache.Disk):
    """A workspace may come from a stranger, whose entries could be pickles or name any file."""

    def remove(self, file_path: str) -> None:
        """No entry of ours has a file of its own."""

    def fetch(self, mode: int, filename: str | None, value: Any, read: bool) -> bytes | None:
        return bytes(value) if mode == diskcache.core.MODE_RAW else None


def _capacity() -> int:
    megabytes = os.environ.get("MBTOOL_CACHE_MB") or str(DEFAULT_MEGABYTES)
    if not megabytes.isdecimal():
        raise UsageError(
            f"MBTOOL_CACHE_MB is '{megabytes}'.", "Set it to a whole number; 0 turns the cache off."
        )
    return int(megabytes) << 20
