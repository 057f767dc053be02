"""The cache of embeddings."""

import sqlite3
from contextlib import closing

import diskcache
import numpy as np
import pytest

from mbtool.encoders.cache import CachedEncoder


class Counting:
    def __init__(self, fail_after=None):
        self.seen, self.fail_after = 0, fail_after

    def __call__(self, pixels):
        if self.seen == self.fail_after:
            raise KeyboardInterrupt
        self.seen += len(pixels)
        return np.tile(pixels.reshape(len(pixels), -1), 250).astype("f")


def images_numbered(start, stop):
    return np.arange(start, stop, dtype=np.uint32).view(np.uint8).reshape(-1, 2, 2, 1)


def test_an_interrupted_job_picks_up_from_the_cache(tmp_path):
    images, resumed, other = images_numbered(0, 30), Counting(), Counting()
    with pytest.raises(KeyboardInterrupt):
        CachedEncoder(Counting(fail_after=16), "a", tmp_path)(images)
    np.testing.assert_array_equal(CachedEncoder(resumed, "a", tmp_path)(images), Counting()(images))
    CachedEncoder(other, "b", tmp_path)(images)
    assert (resumed.seen, other.seen) == (14, 30)


def test_the_cache_keeps_under_its_cap_by_dropping_the_longest_unused(tmp_path, monkeypatch):
    monkeypatch.setenv("MBTOOL_CACHE_MB", "1")
    cached = CachedEncoder(encoder := Counting(), "a", tmp_path)
    for start in range(8, 408, 50):
        cached(images_numbered(0, 8))
        cached(images_numbered(start, start + 50))
    assert encoder.seen == 408 and 2**19 < (cached.folder / "cache.db").stat().st_size < 1.1 * 2**20
    cached(images_numbered(8, 10))
    assert encoder.seen == 410


def test_a_damaged_cache_stops_nothing(tmp_path):
    (tmp_path / "embeddings").mkdir()
    (tmp_path / "embeddings/cache.db").write_text("no database" * 100)
    images = images_numbered(0, 9)
    np.testing.assert_array_equal(
        CachedEncoder(Counting(), "a", tmp_path)(images), Counting()(images)
    )


def test_an_entry_planted_in_the_cache_removes_no_file(tmp_path):
    cached, precious = CachedEncoder(Counting(), "a", tmp_path), tmp_path / "thesis.txt"
    precious.touch()
    cached(images_numbered(0, 1))
    with closing(sqlite3.connect(cached.folder / "cache.db")) as database, database:
        database.execute("UPDATE Cache SET filename = ?, expire_time = 1", [str(precious)])
    cached(images_numbered(1, 2))
    assert precious.exists()


def test_a_pickle_planted_in_the_cache_is_never_loaded(tmp_path):
    class Planted:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    images, encoder = images_numbered(0, 1), Counting()
    cached = CachedEncoder(encoder, "a", tmp_path)
    cached(images)
    with diskcache.Cache(cached.folder) as cache:
        cache[next(iter(cache))] = Planted()
    cached(images)
    assert encoder.seen == 2 and not (tmp_path / "ran").exists()
