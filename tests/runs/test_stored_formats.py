"""What each released format version stored must open, whole, in every later release.

tests/stored/vN is a workspace with a made-up data set and a run on it, and the scores that the run
had then. vN-vectors has what holds vectors: a regression run, and a classifier saved on a tiny
encoder's features. v1-photos is that release's builtin:photos, which saved classifiers hold a copy
of. v1-15884e6 and v2-15b3154 are what those commits wrote, with their answers in answers/. Never
change one: add a folder for a new version.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from mbtool.inference import load
from mbtool.runs.run import Run
from tests import ROOT
from tests.examples import labels_of
from tests.tiny import mbtool, stored_arrays


def test_a_stored_run_scores_as_it_did(empty_workspace):
    shutil.copytree(ROOT / "tests/stored/v1", empty_workspace.root)
    (then,) = json.loads((empty_workspace.root / "scores.json").read_text())["results"]
    scoring = ["--episodes", 3, "--approx", "naive", "--json"]
    (now,) = json.loads(mbtool("eval", "kept", *scoring).stdout)["results"]
    assert (now["data_fingerprint"], now["steps"]) == (then["data_fingerprint"], then["steps"])
    assert (now["accuracy"], now["nll"]) == pytest.approx((then["accuracy"], then["nll"]), rel=1e-3)


def test_settings_that_were_renamed_keep_their_values(tmp_path):
    stored = json.loads((ROOT / "tests/stored/v1-photos/run.json").read_text())
    stored["settings"]["recipe"]["network"] |= {"turns": 3, "emphasis": 0.0}
    (tmp_path / "run.json").write_text(json.dumps(stored))
    assert Run(tmp_path).settings.recipe.network.rotations == 3
    stored = json.loads((ROOT / "tests/stored/v1/runs/kept/run.json").read_text())
    stored["settings"]["recipe"]["network"]["emphasis"] = 0.25
    stored["settings"]["recipe"]["warm_start"]["targets"] = "vectors"
    (tmp_path / "run.json").write_text(json.dumps(stored))
    again = Run.create(tmp_path, Run(tmp_path).settings, {})
    assert again.settings.recipe.network.class_subspace_gain == 0.25
    assert json.loads((tmp_path / "run.json").read_text())["format_version"] == 3


@pytest.fixture
def with_vectors(empty_workspace, monkeypatch):
    shutil.copytree(ROOT / "tests/stored/v1-vectors", empty_workspace.root)
    monkeypatch.chdir(empty_workspace.root)
    return empty_workspace.root


def test_a_stored_regression_run_scores_as_it_did(with_vectors):
    (then,) = json.loads((with_vectors / "scores.json").read_text())["results"]
    scoring = ["--episodes", 3, "--approx", "naive", "--json"]
    (now,) = json.loads(mbtool("eval", "lines", *scoring).stdout)["results"]
    assert now.keys() >= then.keys()
    assert (now["mse"], now["nll"]) == pytest.approx((then["mse"], then["nll"]), rel=1e-3)


def test_a_classifier_saved_on_features_answers_as_it_did(with_vectors):
    then = json.loads((with_vectors / "predictions.json").read_text())
    command = ["predict", "saved", "queries", "--encoder", "dino", "--json"]
    now = json.loads(mbtool(*command, "--save", "again").stdout)
    assert now.keys() >= then.keys()
    for ours, theirs in zip(now["predictions"], then["predictions"], strict=True):
        assert ours["probabilities"] == pytest.approx(theirs["probabilities"], abs=1e-3)
        assert ours["unknown"] == pytest.approx(theirs["unknown"], abs=1e-3)
        assert ours["path"] == theirs["path"]
    # Only the last set differs. Its image is unknown, and such an image's set now has every class.
    was, is_now = ([each["set"] for each in x["predictions"]] for x in (then, now))
    assert was == [["arc"], ["hook", "zigzag"], ["arc", "hook"]]
    assert is_now == [*was[:2], ["arc", "hook", "zigzag"]]
    assert [each.get("decision") for each in now["predictions"]] == [None, None, "unknown"]
    saved, again = (
        stored_arrays(with_vectors / f"runs/{n}/support.h5") for n in ("saved", "again")
    )
    np.testing.assert_array_equal(again["inputs"], saved["inputs"])


@pytest.fixture
def with_added_fields(empty_workspace, monkeypatch):
    shutil.copytree(ROOT / "tests/stored/v1-15884e6", empty_workspace.root)
    monkeypatch.chdir(empty_workspace.root)
    return lambda name: json.loads((empty_workspace.root / f"answers/{name}.json").read_text())


def test_a_classifier_saved_from_characters_answers_and_sorts_as_it_did(with_added_fields):
    command = ["predict", "characters", "queries", "--json", "--sort-into", "sorted"]
    then, now = with_added_fields("characters"), json.loads(mbtool(*command).stdout)
    for ours, theirs in zip(now["predictions"], then["predictions"], strict=True):
        assert ours["probabilities"] == pytest.approx(theirs["probabilities"], abs=1e-4)
        assert ours["set"] == theirs["set"]
    assert now["sorted"] == then["sorted"] and len(list(Path("sorted").glob("*/*.png"))) == 9


def test_a_classifier_saved_from_photos_keeps_its_probabilities(with_added_fields):
    then = [list(x["probabilities"].values()) for x in with_added_fields("photos")["predictions"]]
    now = (
        load("photos")
        .adapt()
        .predictor.outputs(np.load("answers/photos-query-features.npy"), None, np)
    )
    np.testing.assert_allclose(np.log(now[0]), np.log(then), atol=1e-3)


@pytest.mark.parametrize("run", ["layers", "imported"])
def test_a_layered_run_and_an_imported_one_score_as_they_did(with_added_fields, run):
    (then,) = with_added_fields(run)["results"]
    scoring = ["--episodes", 3, "--approx", "naive", "--json"]
    (now,) = json.loads(mbtool("eval", run, *scoring).stdout)["results"]
    assert (now["accuracy"], now["nll"]) == pytest.approx((then["accuracy"], then["nll"]), rel=1e-3)


@pytest.fixture
def released(empty_workspace, monkeypatch):
    """What 15b3154 wrote, in another place. No query is among the unlabelled images of `inbox`."""
    shutil.copytree(ROOT / "tests/stored/v2-15b3154", empty_workspace.root)
    monkeypatch.chdir(empty_workspace.root)
    return lambda name: json.loads((empty_workspace.root / f"answers/{name}.json").read_text())


def test_a_run_that_was_trained_on_patches_scores_as_it_did(released):
    (then,) = released("trained")["results"]
    scoring = ["--episodes", 3, "--approx", "naive", "--json"]
    (now,) = json.loads(mbtool("eval", "trained", *scoring).stdout)["results"]
    assert (now["data_fingerprint"], now["steps"]) == (then["data_fingerprint"], then["steps"])
    assert (now["accuracy"], now["nll"]) == pytest.approx((then["accuracy"], then["nll"]), rel=1e-3)


def assert_answers_as_then(run, then, *options):
    now = json.loads(mbtool("predict", run, "queries", "--json", *options).stdout)
    assert (now["classes"], now.get("max_error")) == (then["classes"], then.get("max_error"))
    counts = [{name: x["count"] for name, x in each["support"].items()} for each in (now, then)]
    assert counts[0] == counts[1]
    for ours, theirs in zip(now["predictions"], then["predictions"], strict=True):
        assert ours["unknown"] == pytest.approx(theirs["unknown"], abs=1e-3)
        if len(now["classes"]) == 1:  # a detector has its own names for the same answers
            assert ours["path"] == theirs["path"]
            assert (ours["decision"] == "flag") == (theirs["decision"] == "unknown")
            continue
        assert (ours["path"], ours["set"]) == (theirs["path"], theirs["set"])
        assert ours["probabilities"] == pytest.approx(theirs["probabilities"], abs=1e-3)
        if then.get("max_error"):
            assert ours["decision"] == theirs["decision"]
        else:
            assert (ours.get("decision") == "unknown") == (theirs["decision"] == "unknown")


@pytest.mark.parametrize("name", ["checked", "with-outsider", "patches", "one-class"])
def test_a_saved_classifier_answers_as_it_did_and_so_does_its_copy(released, name):
    encoder = ["--encoder", "dino"] * (name in ("patches", "one-class"))
    assert_answers_as_then(name, released(name), *encoder, "--save", "again")
    assert_answers_as_then("again", released(name), *encoder)


def test_an_image_that_was_marked_as_none_of_the_classes_still_is(released):
    classifier = load("with-outsider").adapt()
    assert [each.image.path for each in labels_of(classifier) if not each.name] == [
        "other/ring.png"
    ]
    assert next(classifier.predict(["other/ring.png"])).decision == "unknown"


def test_a_bundle_answers_as_it_did_without_its_encoders_folder(released):
    shutil.rmtree("dino")
    assert_answers_as_then("patches.mbtool", released("bundle"))


def assert_reports_as_then(now, then):
    for key in ("images", "judged", "max_error", "accepted", "threshold", "mistakes", "origin"):
        assert now[key] == then[key]
    for key in ("error", "accepted_error"):
        assert now[key]["interval"] == pytest.approx(then[key]["interval"])
    for name, figures in then["per_class"].items():
        assert now["per_class"][name]["count"] == figures["count"]


def test_a_sample_gives_the_report_and_the_classifier_that_it_did(released):
    report = mbtool("check", "report", "sample.csv", "--save", "again", "--json").stdout
    assert_reports_as_then(json.loads(report), released("sample"))
    assert_answers_as_then("again", released("checked"))


def test_a_sorted_folder_is_sorted_again_with_no_second_copies(released):
    before = sorted(Path("sorted").glob("*/*"))
    classes = [f"queries/{name}" for name in released("sorted")["classes"]]
    Path("fix.csv").write_text("path,label\nqueries/hook/040.png,hook\n")
    support = ["--support", "support", "--support", "fix.csv"]
    command = ["predict", "builtin:characters", *classes, *support, "--sort-into", "sorted"]
    assert json.loads(mbtool(*command, "--json").stdout)["sorted"] == released("sorted")["sorted"]
    assert sorted(Path("sorted").glob("*/*")) == before


def test_a_sorted_folder_that_does_not_say_why_gives_no_evidence(released):
    Path("sorted/hook/041.png").rename("sorted/arc/moved.png")
    examples = labels_of(load("builtin:characters").adapt("sorted"))
    assert [(x.image.path, x.recorded_weight) for x in examples if not x.is_guess] == [
        ("sorted/arc/moved.png", 0)
    ]
