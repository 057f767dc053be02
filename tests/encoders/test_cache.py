"""The cache of embeddings."""

import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np

from mbtool.encoders import cache
from mbtool.encoders.cache import Cache
from mbtool.encoders.encoding import Encoded, Encoding
from mbtool.episode import Pretrained
from mbtool.inference import embedder, load


class Counting(Encoding):
    """An encoder of that name, which counts the images that the cache lacked."""

    def __init__(self, folder, name="a"):
        super().__init__(Pretrained("any", name, 28), None, Cache(folder))
        self.seen = 0

    def compute(self, pixels):
        self.seen += len(pixels)
        return list(map(Encoded, vectors_of(pixels)))

    def __call__(self, pixels):
        return np.array([each.features for each in self.encode(pixels)])


def vectors_of(pixels):
    return np.tile(pixels.reshape(len(pixels), -1), 250).astype("f") + np.float32(1e-4)


def images_numbered(start, stop):
    return np.arange(start, stop, dtype=np.uint32).view(np.uint8).reshape(-1, 2, 2, 1)


def test_an_interrupted_job_picks_up_from_the_cache(tmp_path):
    images, resumed, other = images_numbered(0, 30), Counting(tmp_path), Counting(tmp_path, "b")
    Counting(tmp_path)(images[:16])
    np.testing.assert_array_equal(resumed(images), vectors_of(images))
    other(images)
    assert (resumed.seen, other.seen) == (14, 30)


def test_a_folder_that_is_too_large_still_finds_what_fits(tmp_path, monkeypatch):
    monkeypatch.setenv("MBTOOL_CACHE_MB", "1")

    def missed(start):
        cached = encoder = Counting(tmp_path)
        for first in range(start, start + 400, 50):
            cached(images_numbered(first, first + 50))
        assert cached.cache.path.stat().st_size < 1.05 * 2**20
        return encoder.seen

    # A megabyte holds about 230 of these. A new folder takes the place of the old one.
    assert [missed(start) // 100 for start in (0, 0, 0, 1000, 1000)] == [4, 1, 1, 4, 1]


def test_a_lock_is_waited_for_only_so_long_and_the_cache_then_comes_back(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "PATIENCE_SECONDS", 0.0)
    cached = encoder = Counting(tmp_path)
    cached(images_numbered(0, 4))
    with closing(sqlite3.connect(cached.cache.path)) as other:
        other.execute("BEGIN EXCLUSIVE")
        cached(images_numbered(0, 4))
    cached(images_numbered(0, 4))
    assert encoder.seen == 8


def test_several_users_of_one_cache_lose_nothing(tmp_path):
    def fill(start):
        Counting(tmp_path)(images_numbered(start, start + 80))

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(fill, range(0, 320, 80), timeout=60))
    (encoder := Counting(tmp_path))(images_numbered(0, 320))
    assert encoder.seen == 0


def test_a_file_that_is_no_database_gives_way_to_one(tmp_path):
    (tmp_path / "embeddings").mkdir()
    (tmp_path / "embeddings" / cache.FILE_NAME).write_text("no database" * 100)
    images = images_numbered(0, 9)
    for expected in (9, 0):
        found = (encoder := Counting(tmp_path))(images)
        np.testing.assert_array_equal(found, vectors_of(images))
        assert encoder.seen == expected


def test_zeros_anywhere_in_the_cache_change_no_vector(tmp_path):
    images = images_numbered(0x01010101, 0x01010105)
    (first := Counting(tmp_path))(images)
    sound = first.cache.path.read_bytes()
    for start in range(0, len(sound), 1024):
        first.cache.path.write_bytes(sound[:start] + bytes(1024) + sound[start + 1024 :])
        for _ in range(3):
            found = (encoder := Counting(tmp_path))(images)
            np.testing.assert_array_equal(found, vectors_of(images))
        assert encoder.seen == 0


def test_a_file_is_not_decoded_again_until_it_changes(support, queries, monkeypatch):
    monkeypatch.setattr(embedder, "SETTLED_SECONDS", 0)
    classifier, query = load("builtin:characters").adapt(support), queries / "arc/020.png"
    (first,) = classifier.predict([query])
    with monkeypatch.context() as patched:
        patched.setattr(embedder, "decoded", None)
        assert list(load("builtin:characters").adapt(support).predict([query])) == [first]
    times = query.stat()
    query.write_bytes((queries / "hook/020.png").read_bytes())
    os.utime(query, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert (first.label, next(classifier.predict([query])).label) == ("arc", "hook")
