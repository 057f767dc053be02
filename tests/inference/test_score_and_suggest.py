import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics

from tests.browser import needs_browser, seen_in_browser
from tests.sources import write_class_folders
from tests.tiny import mbtool

RUN = "builtin:characters"


def printed(*arguments):
    return json.loads(mbtool(*arguments, "--json").stdout)


@pytest.fixture
def labelled(tmp_path):
    """With three wrong labels, and a class that the support set lacks."""
    sizes = {"arc": 9, "hook": 6, "zigzag": 4, "<b>spiral": 3}
    folder = write_class_folders(tmp_path / "labelled", sizes, first=20)
    for name in ("020", "021", "022"):
        (folder / f"arc/{name}.png").rename(folder / f"hook/was-arc-{name}.png")
    return folder


def test_scores_are_scikit_learns_on_predicts_answers(support, labelled):
    arguments = RUN, "--support", support, labelled, "--prior", "support"
    score = printed("score", *arguments)
    everything = printed("predict", *arguments, "--max-error", 0.2)
    pairs = [(Path(x["path"]).parent.name, x) for x in everything["predictions"]]
    truths, answers = zip(*(pair for pair in pairs if "spiral" not in pair[0]), strict=True)
    labels = [each["label"] for each in answers]
    probabilities = [list(each["probabilities"].values()) for each in answers]
    assert (score["count"], len(score["mistakes"])) == (19, 3)
    assert score["confusion"] == metrics.confusion_matrix(truths, labels).tolist()
    assert score["accuracy_interval"] == pytest.approx(list(binomtest(16, 19).proportion_ci()))
    assert [
        score[key] for key in ("accuracy", "balanced_accuracy", "nll", "coverage")
    ] == pytest.approx(
        [
            metrics.accuracy_score(truths, labels),
            metrics.balanced_accuracy_score(truths, labels),
            metrics.log_loss(truths, probabilities),
            np.mean([truth in each["set"] for truth, each in zip(truths, answers, strict=True)]),
        ],
        rel=1e-4,
    )
    precision, recall, _, count = metrics.precision_recall_fscore_support(truths, labels)
    np.testing.assert_allclose(
        [list(each.values())[:3] for each in score["per_class"].values()],
        np.c_[count, precision, recall],
    )
    wrong = [truth != x["label"] for truth, x in pairs if x["decision"] == "accept"]
    (at_a_fifth,) = (each for each in score["acceptance"] if each["max_error"] == 0.2)
    assert [*at_a_fifth.values()][:3] == pytest.approx([0.2, len(wrong) / 22, np.mean(wrong)])
    assert score["strangers"]["classes"] == {"<b>spiral": 3} and score["strangers"]["auroc"] > 0.9


def test_what_would_flatter_a_score_is_named(support, labelled, tmp_path):
    shutil.copy(support / "arc/000.png", labelled / "arc/renamed.png")
    assert "renamed.png" in printed("score", RUN, "--support", support, labelled)["warnings"][0]
    sheet = tmp_path / "guesses.csv"
    mbtool("predict", RUN, "--support", support, labelled, "--csv", "--out", sheet)
    assert "own guesses" in mbtool("score", RUN, "--support", support, sheet, exit_code=1).stderr
    for name in ("arc", "hook", "zigzag"):
        shutil.rmtree(labelled / name)
    assert printed("score", RUN, "--support", support, labelled)["accuracy"] is None
    assert "3 images are of classes" in mbtool("score", RUN, "--support", support, labelled).stdout


@needs_browser
def test_the_page_of_scores_shows_the_mistakes(support, labelled, tmp_path):
    page = mbtool("score", RUN, "--support", support, labelled, "--html").stdout
    probe = """<script>onload = () => document.body.textContent = "FOUND" + JSON.stringify([
        [...document.images].map(each => each.naturalWidth),
        document.querySelectorAll("b").length]) + "FOUND"</script>"""
    (plots, *mistakes), bold = seen_in_browser(page + probe, tmp_path)
    assert plots > 500 and mistakes == [64] * 3 and not bold


def test_suggestions_cover_the_folder_and_never_repeat_a_label(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_class_folders(Path("inbox"), {"a": 30, "b": 8, "c": 8, "d": 8})
    first = printed("suggest", RUN, "inbox", "--count", 5)["suggestions"]
    assert {Path(each["path"]).parent.name for each in first} == set("abcd")
    assert {each["label"] for each in first} == {None}

    mbtool("suggest", RUN, "inbox", "--count", 5, "--csv", "--out", "sheets/next.csv")
    header, *rows = csv.reader(Path("sheets/next.csv").read_text().splitlines())
    assert header == ["path", "label", "evidence_weight"]
    assert rows[0] == [f"../{first[0]['path']}", "", "0"]
    shutil.copy(first[0]["path"], "inbox/copy.png")
    for filled in (1, 5):
        lines = [
            f"{path},{Path(path).parent.name * (n < filled)}" for n, (path, *_) in enumerate(rows)
        ]
        Path("sheets/next.csv").write_text("\n".join(["path,label", *lines]))
        rest = printed("suggest", RUN, "--support", "sheets/next.csv", "inbox", "--count", 99)
        paths = {each["path"] for each in rest["suggestions"]}
        assert len(paths) == 54 - filled and not paths & {first[0]["path"], "inbox/copy.png"}
    assert all(x["label"] == Path(x["path"]).parent.name for x in rest["suggestions"])
    assert "No query" in mbtool("suggest", RUN, "gone.png", exit_code=1).stderr
