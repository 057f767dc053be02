"""Embeddings kept as they are made, so that no image goes through an encoder twice.

When it is full, the longest unused make room, but none that this process has used. Otherwise a pass
over a folder that is too large would drop each image just before the next pass needs it.

Each row ends in a checksum of its key and its vector, since SQLite checks only its own structure.
"""

import hashlib
import logging
import os
import sqlite3
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from mbtool.encoders import checksums
from mbtool.errors import UsageError
from mbtool.io import privacy
from mbtool.process.batching import Encode

BATCH = 8  # an interruption loses at most these
DEFAULT_MEGABYTES = 4096
FOLDER_NAME, FILE_NAME = "embeddings", "vectors.sqlite"
ROW_FORMAT = b"2:"  # in every key, so that no release reads the rows of another format
PATIENCE_SECONDS = 5.0  # how long to wait for another process's lock
# SQLite gives its generic error for a header or a schema that it cannot make out.
DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
# The times are apart from the vectors, so that using one does not write it again.
SCHEMA = """
    PRAGMA mmap_size = 0;
    PRAGMA trusted_schema = OFF;
    CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS uses (key BLOB PRIMARY KEY, used_at REAL NOT NULL) WITHOUT ROWID;
    CREATE INDEX IF NOT EXISTS uses_by_time ON uses (used_at);
"""
TAKEN_BYTES = """
    SELECT (page_count - freelist_count) * page_size
    FROM pragma_page_count, pragma_freelist_count, pragma_page_size
"""

log = logging.getLogger(__name__)


class CachedEncoder:
    """An encoder with a cache, whose keys cover the preprocessed pixels and its `identity`."""

    def __init__(self, encode: Encode, identity: str, folder: Path, dtype: str = "<f4") -> None:
        self.encode, self.identity, self.dtype = encode, ROW_FORMAT + identity.encode(), dtype
        self.path, self.capacity = folder / FOLDER_NAME / FILE_NAME, _capacity()
        self._opened_at, self._one_at_a_time = time.time(), threading.Lock()
        self._database: sqlite3.Connection | None = None
        self._busy_until = 0.0

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        keys = [hashlib.sha256(self.identity + image.tobytes()).digest() for image in pixels]
        vectors = self._exchange(keys, {})
        missing = [row for row, key in enumerate(keys) if key not in vectors]
        for start in range(0, len(missing), BATCH):
            rows = missing[start : start + BATCH]
            encoded = self.encode(pixels[rows]).astype(self.dtype)
            new = {keys[row]: each.tobytes() for row, each in zip(rows, encoded, strict=True)}
            self._exchange([], new)
            vectors |= new
        return np.stack([np.frombuffer(vectors[key], self.dtype) for key in keys])

    def __del__(self) -> None:
        if database := getattr(self, "_database", None):
            database.close()

    def _exchange(self, wanted: list[bytes], new: dict[bytes, bytes]) -> dict[bytes, bytes]:
        """Keep the new vectors, and give those of the wanted that are there."""
        found: dict[bytes, bytes] = {}
        with self._one_at_a_time:
            if not self.capacity or time.monotonic() < self._busy_until:
                return found
            try:
                database = self._database = self._database or self._opened()
                for key in wanted:
                    if vector := _sound_vector(database, key):
                        found[key] = vector
                if found or new:
                    self._write(database, list(found), new)
            except (sqlite3.Error, OSError) as error:  # the answers do not need the cache
                self._cope_with(error)
        return found

    def _write(
        self, database: sqlite3.Connection, used: list[bytes], new: dict[bytes, bytes]
    ) -> None:
        if new:
            privacy.restrict(self.path)
        with database:
            database.execute("BEGIN IMMEDIATE")
            for key, vector in new.items():
                if self._make_room(database, len(vector)):
                    stored = vector + checksums.checksum_of(key + vector)
                    database.execute("REPLACE INTO vectors VALUES (?, ?)", [key, stored])
                    used.append(key)
            database.executemany(
                "REPLACE INTO uses VALUES (?, ?)", ((x, time.time()) for x in used)
            )

    def _make_room(self, database: sqlite3.Connection, size: int) -> bool:
        oldest = "SELECT key FROM uses WHERE used_at < ? ORDER BY used_at LIMIT 1"
        while database.execute(TAKEN_BYTES).fetchone()[0] + size > self.capacity:
            if not (key := database.execute(oldest, [self._opened_at]).fetchone()):
                return False
            database.execute("DELETE FROM vectors WHERE key = ?", key)
            if not database.execute("DELETE FROM uses WHERE key = ?", key).rowcount:
                return False  # a damaged index would offer the same key for ever
        return True

    def _opened(self) -> sqlite3.Connection:
        """Open the database with a plain journal and no memory map, for network file systems."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        database = sqlite3.connect(self.path, PATIENCE_SECONDS, check_same_thread=False)
        database.executescript(SCHEMA)
        return database

    def _cope_with(self, error: Exception) -> None:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL):
            log.info("Another command holds the cache. Going on without it for a moment.")
            self._busy_until = time.monotonic() + 2 * PATIENCE_SECONDS
        elif code in DAMAGED and self._removed():
            log.info("%s was damaged, and starts afresh.", self.path)
        elif code not in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_FULL) or not self._database:
            log.warning("Not using %s (%s).", self.path, error)
            self.capacity = 0

    def _removed(self) -> bool:
        if self._database:
            self._database.close()
            self._database = None
        with suppress(OSError):
            self.path.unlink(missing_ok=True)
        return not self.path.exists()


def _sound_vector(database: sqlite3.Connection, key: bytes) -> bytes | None:
    query = "SELECT CAST(vector AS BLOB) FROM vectors WHERE key = ?"  # damage can change its type
    (stored,) = database.execute(query, [key]).fetchone() or [None]
    if not stored:
        return None
    vector, checksum = stored[: -checksums.LENGTH], stored[-checksums.LENGTH :]
    return vector if checksum == checksums.checksum_of(key + vector) else None


def _capacity() -> int:
    megabytes = os.environ.get("MBTOOL_CACHE_MB") or str(DEFAULT_MEGABYTES)
    if not megabytes.isdecimal():
        raise UsageError(
            f"MBTOOL_CACHE_MB is '{megabytes}'.", "Set it to a whole number; 0 turns the cache off."
        )
    return int(megabytes) << 20
