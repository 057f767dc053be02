"""The cache of embeddings."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from mbtool.encoders import cache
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


def test_a_folder_that_is_too_large_still_finds_what_fits(tmp_path, monkeypatch):
    monkeypatch.setenv("MBTOOL_CACHE_MB", "1")

    def missed(start):
        cached = CachedEncoder(encoder := Counting(), "a", tmp_path)
        for first in range(start, start + 400, 50):
            cached(images_numbered(first, first + 50))
        assert cached.path.stat().st_size < 1.05 * 2**20
        return encoder.seen

    # A megabyte holds about 230 of these. A new folder takes the place of the old one.
    assert [missed(start) // 100 for start in (0, 0, 0, 1000, 1000)] == [4, 1, 1, 4, 1]


def test_a_lock_is_waited_for_only_so_long_and_the_cache_then_comes_back(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "PATIENCE_SECONDS", 0.0)
    cached = CachedEncoder(encoder := Counting(), "a", tmp_path)
    cached(images_numbered(0, 4))
    with closing(sqlite3.connect(cached.path)) as other:
        other.execute("BEGIN EXCLUSIVE")
        cached(images_numbered(0, 4))
    cached(images_numbered(0, 4))
    assert encoder.seen == 8


def test_several_users_of_one_cache_lose_nothing(tmp_path):
    def fill(start):
        CachedEncoder(Counting(), "a", tmp_path)(images_numbered(start, start + 80))

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(fill, range(0, 320, 80), timeout=60))
    CachedEncoder(encoder := Counting(), "a", tmp_path)(images_numbered(0, 320))
    assert encoder.seen == 0


def test_a_file_that_is_no_database_gives_way_to_one(tmp_path):
    (tmp_path / "embeddings").mkdir()
    (tmp_path / "embeddings" / cache.FILE_NAME).write_text("no database" * 100)
    images = images_numbered(0, 9)
    for expected in (9, 0):
        found = CachedEncoder(encoder := Counting(), "a", tmp_path)(images)
        np.testing.assert_array_equal(found, Counting()(images))
        assert encoder.seen == expected


def test_zeros_anywhere_in_the_cache_change_no_vector(tmp_path):
    images = images_numbered(0x01010101, 0x01010105)
    (first := CachedEncoder(Counting(), "a", tmp_path))(images)
    sound = first.path.read_bytes()
    for start in range(0, len(sound), 1024):
        first.path.write_bytes(sound[:start] + bytes(1024) + sound[start + 1024 :])
        for _ in range(3):
            found = CachedEncoder(encoder := Counting(), "a", tmp_path)(images)
            np.testing.assert_array_equal(found, Counting()(images))
        assert encoder.seen == 0
