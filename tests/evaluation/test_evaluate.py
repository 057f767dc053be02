import json
import shutil
from xml.etree import ElementTree

import h5py
import numpy as np
import pytest

from mbtool.evaluation import stored
from tests.sources import write_omniglot
from tests.tiny import QUICK_TRAINING, mbtool


@pytest.fixture(scope="module")
def trained_template(prepared_template, tmp_path_factory):
    root = shutil.copytree(prepared_template, tmp_path_factory.mktemp("trained") / "work")
    for method, preset in [("maml", "paper"), ("protonet", "tuned")]:
        command = ["train", method, "--preset", preset, *QUICK_TRAINING, "--steps", 4]
        mbtool("--workspace", root, *command, "--name", method, "--seed", 3)
    return root


@pytest.fixture
def trained(trained_template, empty_workspace):
    shutil.copytree(trained_template, empty_workspace.root)
    return empty_workspace


def results(*arguments):
    return json.loads(mbtool(*arguments, "--episodes", 4, "--json").stdout)["results"]


def test_rows_say_what_was_scored(trained):
    own, foreign = results("eval", "--ood", "mnist", "--ways", 4, "--shots", 2, "--split", "val")
    expected = {"run": "protonet", "train_seed": 3, "seed": 0, "steps": 4, "approx": "naive"}
    expected |= {"data": "omniglot", "ood": False, "split": "val", "ways": 4, "shots": [2, 2]}
    assert own.items() >= expected.items()
    assert (foreign["ood"], foreign["split"]) == (True, "test")
    assert foreign["reduced"] == "240 of 10,000 images"


def test_rows_are_the_scores_of_the_stored_predictions(trained):
    (row,) = results("eval")
    with h5py.File(next(trained.run_folder("protonet").glob("predictions/*.h5"))) as file:
        log_probabilities, labels = file["log_probabilities"][:], file["labels"][:]
    assert log_probabilities.shape == (4, 50, 10)
    assert row["accuracy"] == pytest.approx(np.mean(log_probabilities.argmax(-1) == labels))
    assert row["accuracy"] > 0.5


def test_predictions_are_reused_until_something_changes(trained, monkeypatch):
    calls, predict = [], stored._predict
    monkeypatch.setattr(stored, "_predict", lambda *each: calls.append(1) or predict(*each))
    folder = trained.run_folder("protonet")
    first = results("eval")
    assert results("calibrate") == first
    assert len(calls) == 1
    next(folder.glob("predictions/*.h5")).write_bytes(b"damaged")
    assert results("eval") == first
    assert results("eval", "--seed", 1) != first
    with h5py.File(folder / "best.h5", "r+") as file:
        file["weights/head/log_sharpness"][()] = 0
    assert results("eval")[0]["nll"] > first[0]["nll"]
    assert len(calls) == 4


def test_calibrate_draws_several_runs_and_keeps_names_as_text(trained, tmp_path):
    moved = shutil.move(trained.run_folder("maml"), tmp_path / "[red]$x_1$")
    arguments = ["protonet", moved, "--ood", "mnist", "--episodes", 4, "--out", tmp_path / "plots"]
    assert "[red]$x_1$" in mbtool("calibrate", *arguments).stdout
    for name in ("reliability", "calibration-errors"):
        assert (tmp_path / "plots" / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        svg = (tmp_path / "plots" / f"{name}.svg").read_text()
        assert ElementTree.fromstring(svg).tag.endswith("svg")
        assert "[red]$x_1$ (paper)" in svg and "mnist (test, OOD, reduced)" in svg


def test_list_shows_data_and_runs(trained):
    listing = json.loads(mbtool("list", "--json").stdout)
    assert [data["name"] for data in listing["data"]] == ["mnist", "omniglot"]
    assert [(run["name"], run["steps_done"]) for run in listing["runs"]] == [
        ("maml", 4),
        ("protonet", 4),
    ]
    assert "4/4" in mbtool("list").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["mamll"], "Did you mean 'maml'"),
        (["maml", "--ways", 5], "fixed at 10 ways"),
        (["--ood", "mnist", "--ways", 11], "has 10 classes"),
        (["--shots", 16], "has 20 images"),
        (["--ood", "mnistt"], "Did you mean 'mnist'"),
    ],
)
def test_bad_usage_is_refused_before_any_scoring(trained, arguments, message):
    assert message in mbtool("eval", *arguments, exit_code=2).stderr
    assert not list(trained.root.glob("runs/*/predictions"))


def test_eval_before_train_says_so(workspace):
    assert "mbtool train" in mbtool("eval", exit_code=1).stderr


def test_data_prepared_anew_under_a_run_is_noticed(trained, tmp_path):
    write_omniglot(tmp_path / "other", seed=5)
    mbtool("prepare", "omniglot", "--from", tmp_path / "other", "--force")
    assert "holds other images" in mbtool("eval", exit_code=1).stderr


@pytest.mark.parametrize("file", ["best.h5", "run.json"])
def test_a_damaged_run_is_named(trained, file):
    path = trained.run_folder("protonet") / file
    path.write_bytes(path.read_bytes()[:200])
    assert f"{file} is damaged" in mbtool("eval", exit_code=1).stderr


def test_a_newer_format_is_refused(trained):
    path = trained.run_folder("protonet") / "run.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    assert "Upgrade mbtool" in mbtool("eval", exit_code=1).stderr


def test_a_runs_features_are_a_data_set_to_train_on(trained):
    for name in ("mnist", "omniglot"):
        mbtool("prepare", name, "--encoder", "protonet")
    mbtool("prepare", "mnist", "--encoder", "maml")
    assert "already prepared" in mbtool("prepare", "omniglot", "--encoder", "protonet").stderr
    mbtool("train", "taml", "--steps", 2, "--set", "training.validation_episodes=2")
    own, foreign = results("eval", "--approx", "naive", "--ood", "mnist-protonet")
    assert own["data"] == "omniglot-protonet"
    assert min(own["accuracy"], foreign["accuracy"]) > 0.5
    assert "the run takes features" in mbtool("eval", "--ood", "mnist", exit_code=2).stderr
    mbtool("eval", "--ood", "mnist-maml", exit_code=2)


def test_only_test_episodes_are_certified(trained):
    (test,), (validation,) = results("eval"), results("eval", "--split", "val")
    assert 1 - test["accuracy"] < test["error_bound95"] < 1
    assert validation["error_bound95"] is None
