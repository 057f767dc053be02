"""Handed a stranger's files, or asked for too much."""

import gzip
import json
import shutil
import tarfile
from unittest.mock import Mock

import h5py
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from mbtool.data.sources.task_table import read_tasks
from mbtool.errors import MbtoolError
from mbtool.images.label_source import LabelSource
from mbtool.images.label_table import in_label_table
from mbtool.io.files import read_hdf5, write_hdf5
from mbtool.runs.run import BUILTIN_FOLDER
from tests import ROOT
from tests.tiny import mbtool


@pytest.mark.parametrize("way", ["link", "storage", "virtual"])
def test_an_hdf5_file_cannot_point_at_another(tmp_path, way):
    with write_hdf5(outside := tmp_path / "outside.h5") as file:
        file["values"] = np.ones(3)
    with write_hdf5(tmp_path / "best.h5") as file:
        if way == "link":
            file["weights/a"] = h5py.ExternalLink(outside, "values")
        elif way == "storage":
            file.create_dataset("weights/a", (3,), "u1", external=[(outside, 0, 3)])
        else:
            layout = h5py.VirtualLayout((3,), "f8")
            layout[:] = h5py.VirtualSource(outside, "values", (3,))
            file.create_virtual_dataset("weights/a", layout)
    with pytest.raises(MbtoolError, match="another file"), read_hdf5(tmp_path / "best.h5", ""):
        pass


def test_a_run_cannot_link_outside_or_ask_for_a_giant_network(tmp_path):
    run = shutil.copytree(ROOT / "tests/stored/v1-15884e6/runs/characters", tmp_path / "run")
    (run / "support.h5").unlink()
    settings = (run / "run.json").read_text()
    (run / "run.json").write_text(settings.replace('"channels": 48', '"channels": 48000000'))
    assert "<= 4096" in mbtool("eval", run, exit_code=1).stderr
    (run / "run.json").write_text(settings)
    (run / "best.h5").rename(tmp_path / "elsewhere.h5")
    (run / "best.h5").symlink_to(tmp_path / "elsewhere.h5")
    assert "outside the run" in mbtool("eval", run, exit_code=1).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["trian"], "train"),
        (["train", "taml", "--ways", 5000], "1000"),
        (["train", "taml", "--shots", "1-99999"], "10,000"),
        (["train", "taml", "--set", "inner.steps=100000"], "<= 200"),
        (["train", "taml", "--queries", 10**9], "too few for 15 shots"),
        (["train", "taml", "--set", "warm_start.crop=100000"], "<= 512"),
        (["eval", "--samples", 10**6], "1000"),
        (["reproduce", "taml-tabel-1"], "Did you mean 'taml-table-1'"),
    ],
)
def test_mistyped_or_too_large(workspace, arguments, message):
    assert message in mbtool(*arguments, exit_code=2).stderr


def test_a_common_option_may_stand_anywhere_and_beats_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("MBTOOL_DEVICE", "abacus")
    assert "abacus" in mbtool("list", exit_code=2).stderr
    given = ["--device", "cpu", "--workspace", tmp_path / "mine"]
    for arguments in ([*given, "list"], ["list", *given], [*given[:2], "list", *given[2:]]):
        assert json.loads(mbtool(*arguments, "--json").stdout)["workspace"] == str(given[-1])


CELLS = st.text(',;"\n\t 01.-eé=\0', max_size=4)


@given(st.lists(st.lists(CELLS, max_size=4), max_size=4))
def test_any_table_is_read_or_refused_cleanly(tmp_path_factory, rows):
    table = tmp_path_factory.getbasetemp() / "table.csv"
    for read, header in [
        (read_tasks, "task,x,y"),
        (lambda path: in_label_table(LabelSource(path)).labels, "path,label"),
    ]:
        table.write_text("\n".join([header, *map(",".join, rows)]))
        try:
            found = read(table)
        except MbtoolError as error:
            assert str(table) in error.cause
        else:
            assert len(found) <= table.read_text().count("\n")


def test_an_array_cannot_outgrow_its_file(tmp_path):
    with write_hdf5(tmp_path / "support.h5") as file:
        file.create_dataset("inputs", (10**6, 10**6), "f4", chunks=(1, 10))
    with pytest.raises(MbtoolError, match="far larger"), read_hdf5(tmp_path / "support.h5", ""):
        pass


def test_too_many_weights_replace_no_run(workspace):
    run = shutil.copytree(BUILTIN_FOLDER / "characters", workspace.run_folder("mine"))
    blocks = "network.blocks=[{channels = 4096}, {channels = 4096, kernel = 16}]"
    refused = mbtool("train", "protonet", "--name", "mine", "--force", "--set", blocks, exit_code=2)
    assert "500,000,000 weights" in refused.stderr and (run / "best.h5").exists()


def test_an_archive_is_refused_by_its_headers(tmp_path):
    giant = tarfile.TarInfo("class/image.png")
    giant.size = 1 << 40
    (tmp_path / "giant.tgz").write_bytes(gzip.compress(giant.tobuf()))
    assert "unpacks to more" in mbtool("prepare", tmp_path / "giant.tgz", exit_code=1).stderr


@pytest.mark.parametrize("name", ["mnist", "omniglot"])
def test_a_download_that_unpacks_without_end_is_refused(sources, monkeypatch, name):
    monkeypatch.setattr("mbtool.data.sources.archives.LARGEST_MEMBER", 10)
    refused = mbtool("prepare", name, "--from", sources / name, exit_code=1)
    assert "unpacks to more" in refused.stderr


@pytest.mark.parametrize("error", [MemoryError(), tf.errors.ResourceExhaustedError(None, None, "")])
def test_running_out_of_memory_says_what_to_lower(workspace, monkeypatch, error):
    monkeypatch.setattr("mbtool.training.launch.resolve", Mock(side_effect=error))
    assert "Lower --ways" in mbtool("train", "taml", exit_code=1).stderr
