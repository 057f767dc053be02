"""What `clean` removes, and what it leaves."""

import os
import select
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import psutil
import pytest

from mbtool.encoders.cache import Cache
from mbtool.encoders.conversion import bundled_name
from tests.tiny import mbtool

# It holds an unpacked archive, and says so, until its input ends.
UNPACKING = """
import pathlib, sys
from mbtool.images.unpacking import unpacked
import mbtool.inference
with unpacked(pathlib.Path(sys.argv[1])):
    print(flush=True)
    sys.stdin.read()
"""
BUNDLE_FILES = ("bundle.json", "run.json", "log.json", "best.h5", "support.h5")


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


@pytest.fixture
def unpacking(tmp_path):
    with zipfile.ZipFile(tmp_path / "images.zip", "w") as archive:
        archive.writestr("arc/a.png", "")
    command = [sys.executable, "-c", UNPACKING, tmp_path / "images.zip"]
    with psutil.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert select.select([process.stdout], [], [], 60)[0]
        yield process


def left_behind(prefix, *names):
    folder = Path(tempfile.mkdtemp(prefix=prefix))
    for name in names:
        (folder / name).touch()
    return folder


def test_clean_removes_a_temporary_folder_only_once_its_process_is_dead(temporary, unpacking):
    mbtool("clean")
    assert list(temporary.rglob("a.png"))
    unpacking.kill()
    unpacking.wait(60)
    mbtool("clean")
    assert not list(temporary.iterdir())


def test_clean_removes_what_an_earlier_release_left_with_no_lock(temporary, unpacking):
    ours = [
        left_behind("mbtool-serve-", "upload"),
        left_behind("mbtool-bundle-", *BUNDLE_FILES),
        left_behind("tmp", *BUNDLE_FILES),
        for_dask := left_behind("tmp"),
    ]
    with zipfile.ZipFile(for_dask / "bundle", "w") as archive:
        archive.writestr("bundle.json", "{}")
    others = [
        left_behind("mbtool-serve-", "notes.txt"),
        left_behind("mbtool-unpacked-", "notes.txt"),
        left_behind("tmp", *BUNDLE_FILES[1:]),
        left_behind("tmp", "bundle"),
        left_behind("tmp"),
    ]
    mbtool("clean")  # the running program may have made any of them
    assert {*temporary.iterdir()} > {*ours, *others}
    for folder in (*ours, *others):
        os.utime(folder, (0, 0))  # before any running program began
    mbtool("clean")
    assert [each for each in (*ours, *others) if each.exists()] == others


def test_clean_removes_only_what_is_made_again(workspace):
    Cache(workspace.cache).put("features", {"image": b"1234"})
    (workspace.cache / "embeddings/cache.db").touch()
    own = ["cache/notes.txt", "runs/r/best.h5", "runs/r/support.h5", "runs/r/figures/a.png"]
    for name in [*own, "runs/r/predictions/a.h5"]:
        (workspace.root / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace.root / name).touch()

    def files():
        return {path for path in workspace.root.rglob("*") if path.is_file()}

    before = files()
    mbtool("clean", "--dry-run")
    assert files() == before
    mbtool("clean")
    assert {path.name for path in before - files() if path.suffix != ".tfrecord"} == {
        "a.h5",
        "cache.db",
        "vectors.sqlite",
    }
    assert not list(workspace.root.rglob("*.tfrecord"))


def test_clean_keeps_an_encoder_that_came_in_a_bundle(workspace, tmp_path, monkeypatch):
    monkeypatch.setenv("MBTOOL_ENCODERS", str(folder := tmp_path / "encoders"))
    folder.mkdir()
    for name in ("converted.tflite", bundled := bundled_name("0" * 64)):
        (folder / name).touch()
    mbtool("clean")
    assert [each.name for each in folder.iterdir()] == [bundled]
