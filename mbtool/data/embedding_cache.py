"""Embeddings kept as they are made, so that no image goes through an encoder twice."""

import hashlib
import logging
import os
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import numpy as np

from mbtool.errors import UsageError

BATCH = 8  # an interruption loses at most these
DEFAULT_MEGABYTES = 1024

Encode = Callable[[np.ndarray], np.ndarray]  # [images, size, size, 3] bytes to [images, features]

log = logging.getLogger(__name__)


class CachedEncoder:
    """Keys cover the pixels after preprocessing, and the encoder's `identity`."""

    def __init__(self, encode: Encode, identity: str, folder: Path) -> None:
        self.encode, self.identity = encode, identity.encode()
        self.path, self.capacity = folder / "embeddings.sqlite", _capacity()

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        if self.capacity:
            try:
                return self._through_cache(pixels)
            except (sqlite3.Error, _NoFolder) as error:
                log.warning("Not using %s (%s). `mbtool clean` removes it.", self.path, error)
                self.capacity = 0
        batches = (pixels[start : start + BATCH] for start in range(0, len(pixels), BATCH))
        return np.concatenate([self.encode(batch) for batch in batches])

    def _through_cache(self, pixels: np.ndarray) -> np.ndarray:
        keys = [hashlib.sha256(self.identity + image.tobytes()).digest() for image in pixels]
        with closing(self._connect()) as database:
            marks = ",".join("?" * len(keys))
            query = f"SELECT key, vector FROM embeddings WHERE key IN ({marks})"
            found = dict(database.execute(query, keys).fetchall())
            self._keep(database, found)
            missing = [row for row, key in enumerate(keys) if key not in found]
            for start in range(0, len(missing), BATCH):
                rows = missing[start : start + BATCH]
                vectors = self.encode(pixels[rows]).astype("<f4")
                new = {keys[row]: each.tobytes() for row, each in zip(rows, vectors, strict=True)}
                self._keep(database, new)
                found |= new
        return np.stack([np.frombuffer(found[key], "<f4") for key in keys])

    def _connect(self) -> sqlite3.Connection:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise _NoFolder(error) from error
        database = sqlite3.connect(self.path, timeout=60)
        database.executescript(
            "PRAGMA auto_vacuum = FULL;"
            "CREATE TABLE IF NOT EXISTS embeddings (key BLOB PRIMARY KEY, used REAL, vector BLOB);"
            "CREATE INDEX IF NOT EXISTS by_use ON embeddings (used);"
        )
        return database

    def _keep(self, database: sqlite3.Connection, vectors: dict[bytes, bytes]) -> None:
        """Mark them as just used, and drop the longest unused until the file fits."""
        with database:
            rows = [(key, time.time(), vector) for key, vector in vectors.items()]
            database.executemany("REPLACE INTO embeddings VALUES (?, ?, ?)", rows)
            oldest = "SELECT key FROM embeddings ORDER BY used LIMIT 8"
            size = (
                "SELECT (page_count - freelist_count) * page_size "
                "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
            )
            while database.execute(size).fetchone()[0] > self.capacity:
                if not database.execute(f"DELETE FROM embeddings WHERE key IN ({oldest})").rowcount:
                    break


class _NoFolder(Exception):
    """Apart from an OSError of the encoder's, which is no fault of the cache."""


def _capacity() -> int:
    megabytes = os.environ.get("MBTOOL_CACHE_MB") or str(DEFAULT_MEGABYTES)
    if not megabytes.isdecimal():
        raise UsageError(
            f"MBTOOL_CACHE_MB is '{megabytes}'.", "Set it to a whole number; 0 turns the cache off."
        )
    return int(megabytes) << 20
