"""Nothing of the user's is overwritten, and a killed command's leftovers can be removed."""

import errno
import fcntl
import json
import os
import shutil
import subprocess
import sys
import tempfile

import pytest

from mbtool.errors import UsageError
from mbtool.images.unpacking import unpacked
from mbtool.io.files import read_hdf5, write_hdf5
from mbtool.io.outputs import Output, results_file
from mbtool.runs.run import BUILTIN_FOLDER
from tests.tiny import PROTONET, mbtool

PREDICT = ["predict", "builtin:characters"]


def test_an_output_is_no_input_and_no_image(support, queries, tmp_path):
    (table := tmp_path / "labels.csv").write_text("path,label\nsupport/arc/000.png,arc\n")
    (link := tmp_path / "link.csv").symlink_to(support / "arc/000.png")
    (twin := tmp_path / "twin.csv").hardlink_to(table)
    unnamed = shutil.copy(support / "arc/000.png", tmp_path / "IMG_0001")
    run = shutil.copytree(BUILTIN_FOLDER / "characters", tmp_path / "run")
    (experiment := tmp_path / "table.toml").write_text("title = 'Mine'")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    classify = [*PREDICT, "--support", support, "--support", table, queries, "--csv", "--out"]
    for command in [
        [*classify, *sorted(queries.glob("arc/*"))],
        *([*classify, out] for out in (table, link, twin, unnamed)),
        ["eval", run, "--ood", table, "--out", table],
        *(["compare", run, "--out", run / name] for name in ("run.json", "best.h5")),
        ["reproduce", experiment, "--out", experiment],
        ["suggest", PREDICT[1], "--support", table, queries, "--force", "--out", table],
        ["score", PREDICT[1], "--support", support, table, "--force", "--out", table],
        ["check", "draw", PREDICT[1], "--support", table, queries, "--force", "--out", table],
        ["check", "report", table, "--force", "--out", table],
        ["export", PREDICT[1], "--support", table, "--format", "bundle", "--force", "--out", table],
        ["episodes", table, "--force", "--out", table],
        [*PREDICT, "--support", table, queries, "--force", "--features", table],
    ]:
        assert "would be lost" in mbtool(*command, exit_code=2).stderr
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


def test_results_replace_earlier_ones_through_a_link_and_go_to_a_device(support, tmp_path):
    (target := tmp_path / "kept.csv").write_text("earlier")
    target.chmod(0o600)
    (link := tmp_path / "latest.csv").symlink_to(target)
    (left := tmp_path / ".kept.csv.0123abcd.partial").touch()
    command = [*PREDICT, "--support", support, support / "zigzag", "--csv", "--out"]
    mbtool(*command, link, "--force")
    assert link.is_symlink() and target.read_text().startswith("path,label") and not left.exists()
    assert target.stat().st_mode & 0o777 == 0o600
    os.mkfifo(pipe := tmp_path / "pipe")
    reading_end = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    mbtool(*command, pipe)
    assert pipe.is_fifo() and os.read(reading_end, 10) == b"path,label"
    os.close(reading_end)


def test_only_its_own_unedited_output_is_replaced_unasked(support, queries, tmp_path):
    out = tmp_path / "answers.csv"
    for verb in ("predict", "suggest"):
        command = [verb, "builtin:characters", "--support", support, queries, "--csv", "--out", out]
        mbtool(*command)
        mbtool(*command)
        out.write_text(corrected := out.read_text().replace("020.png,", "020.png,mine", 1))
        assert "--force" in mbtool(*command, exit_code=2).stderr and out.read_text() == corrected
        mbtool(*command, "--force")
    out.chmod(0o444)
    assert "read-only" in mbtool(*command, exit_code=2).stderr


def test_a_file_that_is_edited_while_the_command_runs_is_kept(tmp_path):
    out = tmp_path / "a.csv"
    with (
        pytest.raises(UsageError, match="edited"),
        results_file(Output(out, ledger=tmp_path / "written")) as draft,
    ):
        draft.write_text("results")
        out.write_text("corrections")
    assert out.read_text() == "corrections"


KILLED_BETWEEN_RENAMES = """
import os, sys
from pathlib import Path
from mbtool.inference import load
rename = Path.rename
Path.rename = lambda path, to: os._exit(9) if to.name == "kept" else rename(path, to)
load("builtin:characters").adapt(sys.argv[1]).save("kept", force=True)
"""


def test_a_replaced_classifier_outlasts_a_kill_and_keeps_the_notes_beside_it(
    support, queries, empty_workspace
):
    mbtool(*PREDICT, "--support", support, "--save", "kept")
    (notes := empty_workspace.run_folder("kept") / "notes/why.txt").parent.mkdir()
    notes.write_text("mine")
    killed = subprocess.run(
        [sys.executable, "-c", KILLED_BETWEEN_RENAMES, queries], check=False, timeout=120
    )
    assert killed.returncode == 9 and not notes.exists()
    mbtool("clean")
    assert "arc (8)" in mbtool("list").stdout
    mbtool(*PREDICT, "--support", queries, "--save", "kept", "--force")
    assert "arc (2)" in mbtool("list").stdout and notes.read_text() == "mine"
    left = {each.name for each in (empty_workspace.root / "runs").iterdir()}
    assert left == {"kept", "kept.v1"}


def test_a_figure_replaces_only_a_figure(workspace, support):
    command = ["calibrate", "builtin:characters", "--ood", "mnist", "--episodes", 2]
    command += ["--approx", "naive", "--out"]
    picture = shutil.copy(support / "arc/000.png", support / "reliability.png")
    assert "would be lost" in mbtool(*command, support, exit_code=2).stderr
    assert picture.read_bytes() == (support / "arc/000.png").read_bytes()
    for _ in range(2):
        mbtool(*command, support / "figures")


def test_prepare_never_replaces_the_folder_that_it_reads(support, tmp_path):
    images = shutil.copytree(support, tmp_path / "project/data/support")
    command = ["prepare", images, "--workspace", tmp_path / "project", "--force"]
    assert "would be lost" in mbtool(*command, exit_code=1).stderr
    mbtool(*command, "--name", "prepared")
    assert len(list(images.glob("*/*"))) == 15


def test_clean_removes_leftovers_but_not_what_is_in_use(workspace, support, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    mark = "0123abcd.partial"
    left = [f"data/.cifar.{mark}/download/a", f"runs/old/.latest.h5.{mark}", f".recent.json.{mark}"]
    left += ["../mbtool-unpacked-abc/files/a.png"]
    kept = [f"data/.busy.{mark}/a", f"runs/busy/.best.h5.{mark}", "runs/old/.notes.partial"]
    for name in left + kept:
        (workspace.root / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace.root / name).write_text("content")
    archive = tmp_path / shutil.make_archive(tmp_path / "set", "zip", support)
    with workspace.training("busy"), workspace.lock("data-busy"), unpacked(archive) as (top, _):
        mbtool("clean", "--dry-run")
        assert all((workspace.root / name).exists() for name in left)
        assert json.loads(mbtool("clean", "--json").stdout)["bytes"] > 28
        assert len(list(top.glob("*/*"))) == 15
    assert [name for name in left + kept if (workspace.root / name).exists()] == kept


@pytest.mark.parametrize("number", [errno.ENOLCK, 524])
def test_a_file_system_without_locks_is_named(workspace, monkeypatch, number):
    def refuse(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(fcntl, "flock", refuse)
    said = mbtool(*PROTONET, "--steps", 1, "--name", "run", exit_code=1).stderr
    assert "cannot lock files" in said and "--workspace" in said


def test_reading_takes_no_lock(tmp_path):
    with write_hdf5(path := tmp_path / "store.h5") as file:
        file["values"] = [1, 2]
    with path.open() as holder:
        fcntl.flock(holder, fcntl.LOCK_EX)  # so that HDF5's own lock would fail
        with read_hdf5(path, "") as file:
            assert file["values"][:].tolist() == [1, 2]
