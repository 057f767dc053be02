"""What is made from private images is private, and what is made from ordinary ones is not."""

import os
import shutil
from pathlib import Path

import pytest

from mbtool.images.journal import Journal
from mbtool.images.labels_file import LabelsFile, Mark, key_of
from mbtool.inference import load
from mbtool.io import privacy
from mbtool.io.files import atomic_file
from tests import ROOT
from tests.tiny import mbtool

PREDICT = ["predict", "builtin:characters", "queries", "--support", "support"]


@pytest.fixture(autouse=True)
def here(support, queries, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    umask = os.umask(0o022)
    for folder in ("support", "queries"):
        for path in (Path(folder), *Path(folder).rglob("*")):
            path.chmod(0o755 if path.is_dir() else 0o644)
    privacy.forget()
    yield
    privacy.forget()
    os.umask(umask)


def set_modes(folder, mode):
    for path in Path(folder).glob("*/*.png"):
        path.chmod(mode)


def mode_of(path):
    return Path(path).stat().st_mode & 0o777


@pytest.mark.parametrize(("mode", "of_folders"), [(0o600, 0o700), (0o640, 0o750), (0o644, 0o755)])
def test_results_are_as_readable_as_their_images(mode, of_folders):
    shutil.copytree(ROOT / "tests/stored/v2-15b3154/runs/trained", "trained")
    set_modes("queries", mode)
    run = ["trained", "--encoder", ROOT / "tests/stored/v2-15b3154/dino", *PREDICT[2:]]
    extras = ["--sort-into", "sorted", "--heatmaps", "heat", "--features", "features.npz"]
    mbtool("predict", *run, *extras, "--html", "--out", "page.html")
    for command in (
        [*PREDICT, "--csv", "--out", "answers.csv"],
        [*PREDICT, "--unlabelled", "queries", "--save", "mine"],
        ["check", "draw", *PREDICT[1:], "--out", "sample.csv"],
    ):
        privacy.forget()  # as in a process of its own
        mbtool(*command)
    files = ["features.npz", "page.html", "answers.csv", "sample.csv", "sample.csv.check.h5"]
    files += ["work/runs/mine/support.h5", "sorted/.mbtool-sorted.jsonl"]
    pictures = [*Path("sorted").glob("*/*"), *Path("heat").iterdir()]
    assert len(pictures) == 12 and set(map(mode_of, files + pictures)) == {mode}
    folders = ["sorted", "heat", "work/runs/mine", *Path("sorted").glob("[!.]*")]
    assert set(map(mode_of, folders)) == {of_folders}
    assert mode_of("work/runs") == 0o755


def test_each_copy_follows_its_own_image_and_an_earlier_one_is_mended():
    mbtool(*PREDICT, "--sort-into", "sorted", "--out", "answers.txt")
    Path("queries/arc/020.png").chmod(0o600)
    for folder in ("sorted", "new"):
        mbtool(*PREDICT, "--sort-into", folder, "--out", "answers.txt")
        assert [mode_of(f"{folder}/arc/02{n}.png") for n in "01"] == [0o600, 0o644]
    assert mode_of("answers.txt") == 0o600


@pytest.mark.parametrize("source", ["support", "support.zip"])
def test_a_private_folder_or_archive_is_kept_private_through_a_saved_classifier(source):
    shutil.make_archive("support", "zip", "support")
    Path(source).chmod(0o700)
    load("builtin:characters").adapt(source).save("mine")
    privacy.forget()
    mbtool("export", "mine", "--format", "bundle", "--out", "mine.mbtool")
    mbtool("predict", "mine", "--support", "queries", "--save", "mine", "--force")
    assert mode_of("mine.mbtool") == 0o600
    assert mode_of("work/runs/mine") == mode_of("work/runs/mine.v1") == 0o700


@pytest.mark.skipif(os.getuid() != 0, reason="only root can give a file to any group")
def test_another_group_than_the_images_is_shut_out():
    set_modes("queries", 0o640)
    os.chown("queries/arc/020.png", -1, os.getgid() + 1)
    mbtool(*PREDICT, "--sort-into", "sorted")
    assert [mode_of(f"sorted/arc/02{n}.png") for n in "01"] == [0o600, 0o640]


def test_no_one_else_can_open_a_draft():
    with atomic_file(Path("queries/answers.csv")) as draft:
        draft.touch()
        assert mode_of(draft.parent) == 0o700
    assert mode_of("queries/answers.csv") == 0o644 and not list(Path("queries").glob(".*"))


def test_the_journal_is_as_private_as_its_labels_file():
    Path("labels.csv").write_text("path,label\n")
    Path("labels.csv").chmod(0o600)
    labels, key = LabelsFile(Path("labels.csv")), key_of("queries/arc/020.png")
    labels.update({key: Mark("arc", "labelled")}, {})
    Journal(labels).record([key], before={})
    assert mode_of("labels.csv") == mode_of(labels.beside("journal.jsonl")) == 0o600
