"""Episodes out, and anyone's predictions back in."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import log_loss

from mbtool.data.dataset import open_dataset
from mbtool.data.sampler import Stream
from mbtool.data.shards import read_episodes
from mbtool.episode import EpisodeSettings
from tests import ROOT
from tests.tiny import PROTONET, mbtool, stored_arrays

OPTIONS = ["--ways", 4, "--shots", "1-3", "--queries", 2, "--seed", 5, "--episodes", 6]


@pytest.fixture
def episodes(workspace, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mbtool("episodes", "omniglot", "--split", "val", *OPTIONS, "--out", "episodes.npz")
    return dict(np.load("episodes.npz"))


def printed(*arguments):
    return json.loads(mbtool(*arguments, "--json").stdout)


def test_the_file_holds_the_episodes_of_eval(episodes, workspace):
    dataset, images = open_dataset(workspace, "omniglot"), episodes["images"]
    stream = Stream("val", EpisodeSettings(4, (1, 3), 2), seed=5)
    assert images.dtype == np.uint8 and (episodes["support_index"] == -1).any()
    assert {*episodes["support_index"].flat, *episodes["query_index"].flat} == {
        -1,
        *range(len(images)),
    }
    for number, episode in enumerate(read_episodes(dataset, stream, dataset.input_format, 0, 6)):
        for part, (inputs, labels) in zip(("support", "query"), episode, strict=True):
            rows, theirs = episodes[f"{part}_index"][number], episodes[f"{part}_label"][number]
            np.testing.assert_array_equal(images[rows[rows >= 0]] / np.float32(255), inputs)
            np.testing.assert_array_equal(
                theirs, np.pad(labels, (0, sum(rows < 0)), constant_values=-1)
            )


def test_uneven_queries_are_the_same_in_the_file_and_in_every_command(episodes, workspace):
    uneven = ["--split", "val", *OPTIONS, "--query-shares", 0.5]
    mbtool("episodes", "omniglot", *uneven, "--out", "uneven.npz")
    labels = (written := np.load("uneven.npz"))["query_label"]
    np.savez("answers.npz", id=written["id"], probabilities=np.eye(4)[0 * labels])
    mbtool("import", "answers.npz", "--name", "first")
    (row,) = printed("eval", "first")["results"]
    assert row["query_shares"] == 0.5 and row["accuracy"] == pytest.approx(np.mean(labels == 0))
    assert printed("inspect", "first")["figures"]
    mbtool(*PROTONET, "--name", "ours", "--steps", 2)
    mbtool("eval", "ours", *uneven[:-2])  # the even episodes are now stored, and must not be taken
    assert "Dirichlet 0.5" in mbtool("compare", "ours", "first").stdout
    kept = [stored_arrays(each)["labels"] for each in workspace.root.glob("runs/ours/pred*/*")]
    assert sorted(np.array_equal(each, labels) for each in kept) == [False, True]
    crowded = ["episodes", "omniglot", "--ways", 4, "--episodes", 1, "--out", "crowded.npz"]
    for queries, warns in ((15, True), (1, False)):
        said = mbtool(*crowded, "--shots", 5, "--queries", queries, "--query-shares", 2).stderr
        assert ("are repeats" in said) == warns
    for wrong in ("0", "nan", "inf"):
        assert "such as 2" in mbtool("eval", "--query-shares", wrong, exit_code=2).stderr


def test_the_example_is_scored_and_compared_as_any_run(episodes):
    example = [sys.executable, ROOT / "examples/score_sklearn.py", "episodes.npz", "answers.npz"]
    subprocess.run(example, check=True, timeout=120)
    mbtool("import", "answers.npz", "--name", "logistic")
    mbtool("clean")
    (row,) = printed("eval")["results"]
    probabilities, labels = np.load("answers.npz")["probabilities"], episodes["query_label"]
    assert (row["run"], row["split"], row["seed"], row["episodes"]) == ("logistic", "val", 5, 6)
    assert row["accuracy"] == pytest.approx(np.mean(probabilities.argmax(axis=2) == labels))
    assert row["nll"] == pytest.approx(log_loss(labels.ravel(), np.vstack(probabilities)), rel=1e-4)
    assert printed("calibrate", "logistic")["figures"] and printed("inspect", "logistic")["figures"]
    mbtool(*PROTONET, "--name", "ours", "--steps", 2)
    (own,) = printed("eval", "ours", "--split", "val", *OPTIONS)["results"]
    (difference,) = printed("compare", "ours", "logistic")["differences"]
    assert difference["accuracy"] == pytest.approx(row["accuracy"] - own["accuracy"])
    assert "imported" in mbtool("compare", "logistic", "ours", "--html").stdout
    for others in (
        ["--seed", 0],
        ["--episodes", 5],
        ["--split", "test"],
        ["--ood", "mnist"],
        ["--ways", 3],
    ):
        assert "predictions only for" in mbtool("eval", "logistic", *others, exit_code=2).stderr
    assert "no model" in mbtool("predict", "logistic", "x.png", exit_code=2).stderr
    replacing = ["import", "answers.npz", "--force", "--name"]
    assert "was not imported" in mbtool(*replacing, "ours", exit_code=1).stderr
    mbtool(*replacing, "logistic")


def test_wrong_predictions_are_refused_by_name(episodes, workspace):
    even, name = np.full((6, 8, 4), 0.25), episodes["id"]
    for arrays, cause in [
        ({"id": name}, "array named 'probabilities'"),
        ({"probabilities": even}, "array named 'id'"),
        ({"id": str(name).replace('"seed":5', '"seed":6'), "probabilities": even}, "no episodes"),
        ({"id": name, "probabilities": even[:5]}, "shape (5, 8, 4)"),
        ({"id": name, "probabilities": 2 * even}, "sum of 2"),
        ({"id": name, "probabilities": np.log(even)}, "negative"),
        ({"id": name, "probabilities": even * np.nan}, "finite"),
        ({"id": name, "probabilities": even.astype(object)}, "cannot be read"),
    ]:
        np.savez("bad.npz", **arrays)
        assert cause in mbtool("import", "bad.npz", "--name", "bad", exit_code=1).stderr
    np.savez("good.npz", id=name, probabilities=np.eye(4)[np.zeros((6, 8), int)])
    elsewhere = mbtool("import", "good.npz", "--name", "x", "--workspace", "other", exit_code=1)
    assert "is not in other" in elsewhere.stderr and not workspace.run_names()
    assert "36 queries give" in mbtool("import", "good.npz", "--name", "sure").stderr
    assert "would be lost" in mbtool("episodes", "mnist", "--out", "good.npz", exit_code=2).stderr
    Path("text.npz").write_text("no archive")
    assert "no NPZ" in mbtool("import", "text.npz", "--name", "bad", exit_code=1).stderr
