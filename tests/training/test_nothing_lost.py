"""Killed, out of space, or kept from writing: nothing is lost."""

import json
import os
import resource
import signal
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest

from mbtool.data.dataset import open_dataset
from mbtool.data.sampler import Stream
from mbtool.data.shards import read_episodes, shard_path, write_shards
from tests import ROOT
from tests.tiny import PROTONET, mbtool, signal_after

OBEYING_PERMISSIONS = ["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0)


@pytest.mark.slow
def test_a_killed_train_ends_bit_for_bit_like_an_unbroken_one():
    command = [sys.executable, ROOT / "scripts/kill_at_random.py", "train", "--moments", "1"]
    assert json.loads(subprocess.check_output(command, timeout=600)) == {
        "killed and recovered": {"train": 1}
    }


@contextmanager
def no_file_beyond(size):
    """Writes fail as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_full_disk_keeps_the_last_good_checkpoint(workspace, monkeypatch):
    command = [*PROTONET, "--steps", 4, "--name", "run", "--resume"]
    with monkeypatch.context() as patch:
        signal_after(patch, 2, signal.SIGTERM)
        mbtool(*command, exit_code=143)
    folder = workspace.run_folder("run")
    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    with no_file_beyond(10_000):
        assert "free disk space" in mbtool(*command, exit_code=1).stderr
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == before


def test_a_full_disk_leaves_no_part_of_a_shard_and_stops_no_reading(workspace):
    dataset = open_dataset(workspace, "mnist")
    stream = Stream("test", dataset.info.episodes, seed=7)
    with no_file_beyond(10_000):
        with pytest.raises(OSError, match="too large"):
            write_shards(dataset, stream, 1, with_images=False)
        unkept = next(read_episodes(dataset, stream, dataset.input_format, 3, 4))
    assert not list(shard_path(dataset, stream, 0).parent.iterdir())
    kept = next(read_episodes(dataset, stream, dataset.input_format, 3, 4))
    np.testing.assert_equal(unkept, kept)


@pytest.mark.skipif(
    subprocess.call(" ".join([*OBEYING_PERMISSIONS, "true"]), shell=True, timeout=120) != 0,
    reason="root cannot give up its right to write here",
)
def test_a_read_only_workspace_can_be_scored_in_but_not_trained_in(workspace):
    def run(*arguments):
        command = [*OBEYING_PERMISSIONS, sys.executable, "-m", "mbtool", *arguments]
        return subprocess.run(command, capture_output=True, text=True, timeout=120)

    subprocess.run(["chmod", "-R", "a-w", workspace.root], check=True, timeout=120)
    refused = run("train", "taml")
    scored = run(
        *["eval", "builtin:characters", "--ood", "mnist", "--episodes", "1"],
        *["--seed", "7", "--approx", "naive", "--json"],
    )
    subprocess.run(["chmod", "-R", "u+w", workspace.root], check=True, timeout=120)
    assert refused.returncode == 1 and "its permissions" in refused.stderr
    assert json.loads(scored.stdout)["results"] and "could not be kept" in scored.stderr


def test_prepare_removes_what_a_killed_one_left(workspace, sources):
    ours, anothers = (workspace.root / f"data/.{n}.0123abcd.partial" for n in ("mnist", "mnist.2"))
    for folder in (ours, anothers):
        folder.mkdir()
    mbtool("prepare", "mnist", "--from", sources / "mnist")
    assert not ours.exists() and anothers.exists()
