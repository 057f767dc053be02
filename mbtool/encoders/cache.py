"""What was computed from images, kept so that none is decoded or encoded twice.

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
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from mbtool.encoders import checksums
from mbtool.errors import UsageError
from mbtool.io import privacy

DEFAULT_MEGABYTES = 4096
FOLDER_NAME, FILE_NAME = "embeddings", "vectors.sqlite"
ROW_FORMAT = 3  # in every key, so that no release reads the rows of another format
PATIENCE_SECONDS = 5.0  # how long to wait for another process's lock
# SQLite gives its generic error for a header or a schema that it cannot make out.
DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
# A power cut may damage it, which is noticed, so no write waits for the disk.
# The times are apart from the vectors, so that using one does not write it again.
SCHEMA = """
    PRAGMA mmap_size = 0;
    PRAGMA synchronous = OFF;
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


class Cache:
    """Values by name. Its `get` and `put` never fail, since the answers do not need the cache."""

    def __init__(self, folder: Path | None) -> None:
        """With no folder, it keeps nothing."""
        self.path = (folder or Path()) / FOLDER_NAME / FILE_NAME
        self.capacity = _capacity() if folder else 0
        self._opened_at, self._one_at_a_time = time.time(), threading.Lock()
        self._database: sqlite3.Connection | None = None
        self._busy_until = 0.0

    def get(self, kind: str, names: Iterable[str]) -> dict[str, bytes]:
        """Those of the named values that are there. `kind` says what they are, and of what."""
        by_key = {_key(kind, name): name for name in names}
        return {by_key[key]: value for key, value in self._exchange(list(by_key), {}).items()}

    def put(self, kind: str, values: Mapping[str, bytes]) -> None:
        self._exchange([], {_key(kind, name): value for name, value in values.items()})

    def __del__(self) -> None:
        if database := getattr(self, "_database", None):
            database.close()

    def _exchange(self, wanted: list[bytes], new: dict[bytes, bytes]) -> dict[bytes, bytes]:
        """Keep the new vectors, and give those of the wanted that are there."""
        found: dict[bytes, bytes] = {}
        with self._one_at_a_time:
            if not (self.capacity and (wanted or new)) or time.monotonic() < self._busy_until:
                return found
            try:
                database = self._database = self._database or self._opened()
                for key in wanted:
                    if vector := _sound_vector(database, key):
                        found[key] = vector
                if found or new:
                    self._write(database, list(found), new)
            except (sqlite3.Error, OSError) as error:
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


def _key(kind: str, name: str) -> bytes:
    return hashlib.sha256(f"{ROW_FORMAT}:{kind}:{name}".encode(errors="surrogatepass")).digest()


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
