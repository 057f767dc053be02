"""Killed, out of space, handed a stranger's run, or asked for too much."""

import json
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mbtool.data.folders import labelled_paths
from mbtool.data.sources.task_table import read_tasks
from mbtool.errors import MbtoolError
from mbtool.files import read_hdf5, write_hdf5
from mbtool.runs.run import BUILTIN_FOLDER
from tests.tiny import mbtool

ROOT = Path(__file__).parents[1]


def test_a_killed_train_ends_bit_for_bit_like_an_unbroken_one():
    command = [sys.executable, ROOT / "scripts/kill_at_random.py", "train", "--moments", "1"]
    assert json.loads(subprocess.check_output(command)) == {"killed and recovered": {"train": 1}}


def test_a_full_disk_keeps_the_last_good_file(tmp_path):
    program = """
import pathlib, resource, numpy
from mbtool.files import write_hdf5
for size, limit in [(10, -1), (100_000, 50_000)]:
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, -1))
    try:
        with write_hdf5(pathlib.Path("latest.h5")) as file:
            file.create_dataset("weights", data=numpy.ones(size), fletcher32=True)
    except OSError as error:
        print(error.strerror)
"""
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert "File too large" in printed and [each.name for each in tmp_path.iterdir()] == [
        "latest.h5"
    ]
    with read_hdf5(tmp_path / "latest.h5", "") as file:
        assert len(file["weights"]) == 10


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
    run = shutil.copytree(BUILTIN_FOLDER / "characters", tmp_path / "run")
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
        (["eval", "--samples", 10**6], "1000"),
        (["reproduce", "taml-tabel-1"], "Did you mean 'taml-table-1'"),
    ],
)
def test_mistyped_or_too_large(workspace, arguments, message):
    assert message in mbtool(*arguments, exit_code=2).stderr


CELLS = st.text(',;"\n\t 01.-eé=\0', max_size=4)


@given(st.lists(st.lists(CELLS, max_size=4), max_size=4))
def test_any_table_is_read_or_refused_cleanly(tmp_path_factory, rows):
    table = tmp_path_factory.getbasetemp() / "table.csv"
    for read, header in [(read_tasks, "task,x,y"), (labelled_paths, "path,label")]:
        table.write_text("\n".join([header, *map(",".join, rows)]))
        try:
            found = read(table)
        except MbtoolError as error:
            assert str(table) in error.cause
        else:
            assert len(found) <= table.read_text().count("\n")


def test_the_command_reference_is_up_to_date():
    reference = runpy.run_path(ROOT / "scripts/command_reference.py")["reference"]
    assert reference() == (ROOT / "docs/commands.md").read_text()
