"""A table's other columns: counts by group, images that show one thing, and learning curves."""

import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

from mbtool.inference import Sample, load
from tests.sources import write_class_folders
from tests.tiny import mbtool

RUN = "builtin:characters"


def printed(*command):
    return json.loads(mbtool(*command, "--json").stdout)


@pytest.fixture
def table(support, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paths = sorted(write_class_folders(Path("new"), {"arc": 20, "hook": 10}, first=20).glob("*/*"))
    sites = ["=north" if number % 3 else "south" for number in range(30)]
    things = [f"{path.parent.name} {number % 5}" for number, path in enumerate(paths)]
    pd.DataFrame({"path": paths, "Site": sites, "thing": things}).to_csv("new.csv", index=False)
    return ["--support", support, "new.csv"]


def test_other_columns_go_through_and_a_check_counts_by_them(table):
    assert printed("predict", RUN, *table)["predictions"][1]["columns"]["Site"] == "=north"
    assert ",'=north,arc 1" in mbtool("predict", RUN, *table, "--csv").stdout
    assert "Site: south" in mbtool("predict", RUN, *table, "--html").stdout
    for _ in range(2):  # a blank sample may be drawn again
        mbtool("check", "draw", RUN, *table, "--out", "sample.csv")
    rows = list(csv.DictReader(Path("sample.csv").read_text().splitlines()))
    assert {row["Site"] for row in rows} == {"'=north", "south"}
    pd.DataFrame([x | {"label": Path(x["path"]).parent.name} for x in rows]).to_csv("sample.csv")
    by = printed("check", "report", "sample.csv", "--by", "Site")["by"]
    assert (by["south"]["arc"]["interval"], by["=north"]["hook"]["estimate"]) == ([7, 7], 7)
    assert "By group" in mbtool("check", "report", "sample.csv", "--by", "Site").stdout
    assert (
        "Site, thing" in mbtool("check", "report", "sample.csv", "--by", "day", exit_code=2).stderr
    )


def test_the_counts_by_group_cover_the_truth():
    digits, rng = load_digits(n_class=4), np.random.default_rng(0)
    images, truths = np.uint8(15 * digits.images), digits.target.astype(str)
    sites = rng.choice(["a", "b", "c"], 400, p=[0.6, 0.3, 0.1])
    classifier = load(RUN).adapt({x: [images[400:][truths[400:] == x][0]] for x in "0123"})
    predictor = classifier.predictor
    frame = pd.DataFrame({"image": list(images[:400]), "site": sites})
    answers, covered = predictor.answer(predictor.embedder.embed(frame).pool), []
    for seed in range(30):
        sample = Sample.draw(predictor, answers, 60, seed)
        found = sample.counts_by("site", {path: truths[int(path[1:])] for path in sample.paths})
        for site, name in ((x, y) for x in "abc" for y in "0123"):
            low, high = found[site][name].interval
            covered.append(low <= np.sum((sites == site) & (truths[:400] == name)) <= high)
    assert np.mean(covered) >= 0.93


def test_a_group_gets_one_answer_in_any_order(table):
    found = printed("predict", RUN, *table, "--group", "thing")["predictions"]
    assert [each["path"] for each in found] == pd.read_csv("new.csv").path.tolist()
    assert len({(x["columns"]["thing"], x["unknown"]) for x in found}) == 10
    mbtool("check", "draw", RUN, *table, "--group", "thing", "--out", "sample.csv")
    assert len(pd.read_csv("sample.csv")) == 10


def test_a_group_of_examples_is_one_piece_of_evidence(table):
    frame = pd.read_csv("new.csv")
    frame.assign(label=[each.split()[0] for each in frame.thing]).to_csv("examples.csv")
    grouped = load(RUN).adapt("examples.csv", group="thing")
    assert len(grouped.predictor.evidence.truths) == 10 == grouped.score("examples.csv").count
    grouped.save("grouped")
    assert list(load("grouped").adapt().predict("new.csv")) == list(grouped.predict("new.csv"))
    assert "answers for groups" in mbtool("predict", "grouped", "new", exit_code=2).stderr
    command = ["predict", RUN, "--support", "examples.csv", "new", "--group", "site"]
    assert "has the labels arc, hook" in mbtool(*command, exit_code=2).stderr


def test_a_learning_curve_comes_in_every_format(table, monkeypatch):
    monkeypatch.setattr("mbtool.inference.learning_curve.DRAWS", 3)
    command = ["score", RUN, "new", "--shots", "1,15,all"]
    (curve,) = printed(*command)["runs"]
    assert [(x["shots"], x["examples"]) for x in curve["points"]] == 2 * [
        (1, 2),
        (15, 24),
        ("all", 24),
    ]
    assert all(x["accuracy"] > 0.9 and x["macro_f1"] > 0.9 for x in curve["points"][1:3])
    assert "gives all but one" in str(curve["warnings"])
    for style, mark in (("--latex", r"\toprule"), ("--html", "<img"), ("--csv", "macro_f1_ci95")):
        assert mark in mbtool(*command, style).stdout
    assert "cannot use --support" in mbtool(*command, *table[:2], exit_code=2).stderr
