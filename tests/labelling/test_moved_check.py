"""An open check in a copy of its folder, where the answers rest on a bank of patches."""

import shutil
from contextlib import chdir, contextmanager
from pathlib import Path

import pytest

from mbtool.images.labels_file import opened_labels
from mbtool.inference import load
from mbtool.labelling import views
from mbtool.labelling.project import Project
from tests import ROOT

STORED = ROOT / "tests/stored/v2-15b3154"


@contextmanager
def project_in(folder):
    model = load(STORED / "runs/trained", encoder=STORED / "dino")
    with (
        chdir(folder),
        opened_labels(Path("labels.csv")) as labels,
        Project(model, ["inbox"], [], labels) as project,
    ):
        project.renewer.current(lambda snapshot: snapshot.is_final)
        yield project


@pytest.mark.parametrize("classes", [["arc"], ["arc", "hook"]])
def test_an_open_check_is_still_open_in_a_copy_of_its_folder(tmp_path, classes):
    first, second = tmp_path / "first", tmp_path / "elsewhere/second"
    shutil.copytree(STORED / "inbox", first / "inbox")
    rows = [f"inbox/{name}-01{number}.png,{name}" for name in classes for number in range(6)]
    (first / "labels.csv").write_text("\n".join(["path,label", *rows]))
    with project_in(first) as project:
        project.start_check(5)
        sample = [each["name"] for each in views.sample_cards(project)]
    shutil.copytree(first, second, copy_function=shutil.copy)
    with project_in(second) as project:
        assert project.check.summary(project.options)["stage"] == "open"
        assert [each["name"] for each in views.sample_cards(project)] == sample
