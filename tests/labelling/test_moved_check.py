"""An open check in a copy of its folder, where the answers rest on a bank of patches."""

import shutil
import time
from contextlib import chdir, contextmanager
from pathlib import Path

import pytest

from mbtool.inference import load
from mbtool.labelling.labels_file import opened_labels
from mbtool.labelling.project import Project
from tests import ROOT

STORED = ROOT / "tests/stored/v2-15b3154"


@contextmanager
def project_in(folder):
    model = load(STORED / "runs/trained", encoder=STORED / "dino")
    with chdir(folder), opened_labels(Path("labels.csv")) as labels:
        project, deadline = Project(model, ["inbox"], [], labels), time.monotonic() + 120
        project.pictures.start(project.given)
        try:
            while project.pictures.unfinished:
                assert time.monotonic() < deadline and not project.pictures.failure
                time.sleep(0.05)
            project.final_guesses()
            yield project
        finally:
            project.pictures.stop()


@pytest.mark.parametrize("classes", [["arc"], ["arc", "hook"]])
def test_an_open_check_is_still_open_in_a_copy_of_its_folder(tmp_path, classes):
    first, second = tmp_path / "first", tmp_path / "elsewhere/second"
    shutil.copytree(STORED / "inbox", first / "inbox")
    rows = [f"inbox/{name}-01{number}.png,{name}" for name in classes for number in range(6)]
    (first / "labels.csv").write_text("\n".join(["path,label", *rows]))
    with project_in(first) as project:
        project.start_check(5)
        sample = [each.path for each in project.sample()]
    shutil.copytree(first, second, copy_function=shutil.copy)
    with project_in(second) as project:
        assert project.check.is_confirmed and project.check_summary()["stage"] == "open"
        assert [each.path for each in project.sample()] == sample
