"""The job, from Python and from the command line."""

import csv
import json
import os
import shutil
from pathlib import Path

import pytest

from mbtool.inference import MbtoolError, load
from tests.sources import write_class_folders
from tests.tiny import mbtool

SIZES = {"arc": 60, "hook": 50, "zigzag": 40}
ASK = ["ask", "builtin:characters", "images", "--labels", "labels.csv"]


@pytest.fixture(scope="module")
def drawings(tmp_path_factory):
    return write_class_folders(tmp_path_factory.mktemp("job") / "images", SIZES)


@pytest.fixture(autouse=True)
def _images(drawings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(drawings, "images")


def start(images="images", **options):
    return load("builtin:characters").start(images, labels="labels.csv", **options)


def truths(paths):
    return {path: Path(path).parent.name for path in paths}


def work(job, until="done"):
    asked = []
    while job.progress["stage"] != until:
        asked += (paths := job.ask(12))
        job.tell(truths(paths))
    return asked


def rows():
    with Path("labels.csv").open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_a_job_ends_with_a_class_for_every_image():
    asked = work(job := start())
    assert len(asked) == len({*asked}) == job.progress["judged"] < 75
    assert job.ask() == [] and job.progress["left"] == 0
    answers = job.answers()
    assert {x.path for x in answers if x.decision == "labelled"} == {*asked}
    assert {x.decision for x in answers} == {"labelled", "accept"}
    assert {x.path: x.label for x in answers} == truths(map(str, Path("images").glob("*/*")))
    for name, figures in job.report().per_class.items():
        low, high = figures.count.interval
        assert low <= SIZES[name] <= high <= low + 0.2 * 150
    assert job.classifier().sort_into("sorted", answers) == SIZES
    job.save("kept")
    assert load("kept").adapt().classes == list(SIZES)
    assert start().answers() == answers


def test_the_command_fills_its_file_and_ends_with_a_saved_classifier():
    first, again = (json.loads(mbtool(*ASK, "--json").stdout) for _ in range(2))
    assert first == again and len(rows()) == len(first["asked"]) == 24
    assert list(first) == ["stage", "images", "judged", "left", "asked", "warnings"]
    stages = []
    while not stages or stages[-1] != "done":
        filled = [x | {"label": Path(x["path"]).parent.name} for x in rows()]
        with Path("labels.csv").open("w", newline="", encoding="utf-8-sig") as file:
            writer = csv.DictWriter(file, list(filled[0]), delimiter=",")
            writer.writeheader()
            writer.writerows(reversed(filled))
        assert not Path("sorted").exists()
        progress = mbtool(*ASK, "--json", "--save", "kept", "--sort-into", "sorted")
        stages.append(json.loads(progress.stdout)["stage"])
    assert "check" in stages and len(list(Path("sorted").glob("*/*.png"))) == 150
    assert mbtool(*ASK).stdout.startswith("Done.")
    assert mbtool(*ASK, "--csv").stdout.count("accept") == 150 - len(rows())
    assert not load("kept").adapt().predictor.evidence.weights.sum()  # no label is a fair sample


def test_a_check_outlasts_a_restart_a_move_a_new_name_and_another_limit():
    work(job := start(), until="check")
    drawn = job.ask(12)
    job.tell(truths(drawn[:5]))
    Path("images").rename("moved")
    os.utime(drawn[0].replace("images", "moved"))
    job = start("moved", max_error=0.2)
    assert job.progress["judged"] == len([x for x in rows() if x["label"]])
    assert job.ask(12) == [path.replace("images", "moved") for path in drawn[5:]]
    work(job := start("moved"))
    assert job.goal.max_error == 0.2 and job.plan.record.checks == 1
    Path("labels.csv").write_text(Path("labels.csv").read_text().replace(",hook,", ",crook,"))
    assert sum(x.label == "crook" for x in start("moved").answers()) == 50
    assert start("moved").progress["stage"] == "done"
    work(job := start("moved", max_error=0.05))
    assert job.plan.record.checks == 1


def test_an_image_that_arrives_or_changes_later_is_judged_and_not_assumed():
    asked = work(start())
    new = next(write_class_folders(Path("new"), {"arc": 2}, first=500).glob("*/*"))
    shutil.copy(new, "images/arc/new.png")
    shutil.copy(next(x for x in Path("new").glob("*/*") if x != new), asked[0])
    job = start()
    assert job.progress["stage"] == "review" and "replaced" in job.progress["warnings"][0]
    assert {*job.ask()} == {"images/arc/new.png", asked[0]}
    with pytest.raises(MbtoolError, match="not done"):
        job.report()


def test_a_folder_of_one_class_is_searched_to_its_end_unless_misses_are_allowed():
    write_class_folders(Path("images"), {"arc": 140}, first=100)
    job = start("images/arc")
    job.tell(truths(job.ask(12)))
    assert "--max-miss 1" in job.progress["warnings"][-1] and job.progress["left"] == 188
    work(job := start("images/arc", max_error=0.3, max_miss=1))
    assert job.report().accepted > 100 and job.report().per_class["arc"].count.interval[1] == 200


def test_no_path_is_asked_twice_though_some_are_never_answered():
    job, asked = start(), []
    while paths := job.ask(12):
        asked += paths
        job.tell(truths(paths[1:]))
    assert len(asked) == len({*asked})


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda: start(max_error=1), "error allowed"),
        (lambda: start(max_miss=0), "miss rate"),
        (lambda: start(seed=-1), "seed"),
        (lambda: start().ask(0), "count"),
        (lambda: start().tell({"images/arc/000.png": "arc", "other.png": "arc"}), "other.png"),
    ],
)
def test_bad_input_is_refused_and_changes_no_label(act, message):
    with pytest.raises(MbtoolError, match=message):
        act()
    assert not Path("labels.csv").exists()
