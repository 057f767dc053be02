import csv
import io
import json
import runpy
import shutil
import sys
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from mbtool.cli import main
from mbtool.inference import MbtoolError, load
from tests import ROOT
from tests.browser import needs_browser, seen_in_browser
from tests.sources import scribbles, write_class_folders
from tests.tiny import mbtool

PREDICT = ["predict", "builtin:characters"]
AWKWARD_NAMES = {"arc": "=1+1", "hook": "<b>[red] 日本 é", "zigzag": "01"}


def predict(*arguments):
    return json.loads(mbtool(*PREDICT, *arguments, "--json").stdout)


def probabilities(document, names=("arc", "hook", "zigzag")):
    return [[each["probabilities"][name] for name in names] for each in document["predictions"]]


def rename_classes(support):
    for old, new in AWKWARD_NAMES.items():
        (support / old).rename(support / unicodedata.normalize("NFD", new))


def test_the_json_document(support, queries):
    document = predict("--support", support, queries)
    assert document["classes"] == ["arc", "hook", "zigzag"]
    assert document["support"]["hook"] == {
        "count": 5, "loo_accuracy": 1.0, "suspect_paths": [], "needs_more": False
    }  # fmt: skip
    assert document["support"]["zigzag"]["needs_more"] and document["skipped"] == []
    assert [each["path"] for each in document["predictions"]] == sorted(
        map(str, queries.glob("*/*"))
    )
    for each in document["predictions"]:
        assert each["label"] == Path(each["path"]).parent.name == each["set"][0]
        assert sum(each["probabilities"].values()) == pytest.approx(1)
        assert 0 <= each["unknown"] <= 1


def test_a_messy_folder_answers_like_a_clean_one(support, queries):
    clean = predict("--support", support, queries)
    (support / "arc" / "deep er").mkdir()
    Image.open(support / "arc/000.png").save(support / "arc/deep er/ü.BMP")
    (support / "arc/000.png").unlink()
    shutil.copy(support / "hook/000.png", support / "hook/copy.png")
    for litter in ("arc/.DS_Store", "hook/Thumbs.db", "__MACOSX/arc/._000.png", "notes.txt"):
        (support / litter).parent.mkdir(parents=True, exist_ok=True)
        (support / litter).write_text("litter")
    (support / "arc/loop").symlink_to(".")
    rename_classes(support)
    messy = predict("--support", support, queries)
    np.testing.assert_allclose(
        probabilities(messy, AWKWARD_NAMES.values()), probabilities(clean), atol=1e-5
    )
    assert messy["skipped"] == [
        {"path": str(support / "notes.txt"), "reason": "not in a class folder"}
    ]
    assert any("copy.png" in warning for warning in messy["warnings"])


def test_an_answer_is_the_same_alone_from_stdin(support, queries):
    together = predict("--support", support, queries)["predictions"][3]
    arguments = [*PREDICT, "--support", str(support), "-", "--jsonl"]
    alone = json.loads(
        CliRunner().invoke(main, arguments, input=f"\n{together['path']}\r\n").stdout
    )
    assert alone["probabilities"] == pytest.approx(together["probabilities"], abs=1e-5)


def test_unreadable_queries_are_listed_and_set_the_exit_code_only_when_asked(support, queries):
    (queries / "bad.jpg").write_text("no image")
    command = [*PREDICT, "--support", support]
    document = predict("--support", support, queries, queries / "gone.png")
    assert [Path(each["path"]).name for each in document["skipped"]] == ["bad.jpg", "gone.png"]
    strict = mbtool(*command, queries, "--strict", "--csv", exit_code=1)
    assert len(strict.stdout.splitlines()) == 7 and "bad.jpg" in strict.stderr
    assert "No query could be read" in mbtool(*command, queries / "bad.jpg", exit_code=1).stderr


def test_mislabelled_and_twice_labelled_images_are_named(tmp_path, queries):
    support = write_class_folders(tmp_path / "many", {"arc": 10, "hook": 10, "zigzag": 10})
    (support / "arc/003.png").rename(support / "hook/stray.png")
    assert predict("--support", support, queries)["support"]["hook"]["suspect_paths"] == [
        str(support / "hook/stray.png")
    ]
    shutil.copy(support / "arc/001.png", support / "zigzag/twin.png")
    warning = predict("--support", support, queries)["warnings"][0]
    assert "same image" in warning and "arc/001.png" in warning and "zigzag/twin.png" in warning


def test_one_image_a_class_says_that_it_cannot_back_the_coverage(tmp_path, queries):
    support = write_class_folders(tmp_path / "few", {"arc": 1, "hook": 1, "zigzag": 1})
    document = predict("--support", support, queries)
    assert "90% coverage, mbtool needs at least 9" in document["warnings"][0]
    assert document["support"]["arc"]["loo_accuracy"] is None
    for each in document["predictions"]:
        assert sum(each["probabilities"][name] for name in each["set"]) >= 0.95


def test_strangers_are_more_unknown_than_members(support, queries):
    classifier = load("builtin:characters").adapt(support)
    strangers = [next(scribbles([99, seed], 1, 64)) for seed in range(8)]
    known, unknown = (
        [each.unknown for each in classifier.predict(images)] for images in ([queries], strangers)
    )
    assert np.median(unknown) > max(known)


def test_a_blank_page_is_the_most_unknown_unless_it_is_a_class(support):
    blank, model = Image.new("L", (90, 90), 255), load("builtin:characters")
    page, *strangers = model.adapt(support).predict([blank, *scribbles(99, 3, 64)])
    assert page.unknown > max(each.unknown for each in strangers) and len(page.set) == 3
    assert page.confidence == pytest.approx(1 / 3)
    (page,) = model.adapt(support, {"empty": [blank]}).predict([blank])
    assert page.label == "empty" and page.unknown < 0.5


def test_a_saved_classifier_is_not_shown_with_its_base_runs_scores(workspace, support):
    mbtool(*PREDICT, "--support", support, "--save", "mine")
    scored = mbtool(
        "eval", "mine", "--ood", "mnist", "--episodes", 2, "--approx", "naive", "--json"
    )
    assert {row["run"] for row in json.loads(scored.stdout)["results"]} == {"builtin:characters"}
    assert "cannot use its examples" in scored.stderr
    assert "Leave-one-out accuracy" in mbtool("predict", "mine", support).stdout
    (listed,) = json.loads(mbtool("list", "--json").stdout)["runs"]
    assert listed["saved_classifier"] and listed["validation_accuracy"] is None
    assert "%" not in mbtool("list").stdout


def test_the_support_prior_is_bayes_rule(support, queries):
    even, weighted = (
        np.array(probabilities(predict("--support", support, queries, "--prior", prior)))
        for prior in ("uniform", "support")
    )
    expected = even * [8, 5, 2]
    np.testing.assert_allclose(weighted, expected / expected.sum(1, keepdims=True), rtol=1e-5)


def test_its_csv_serves_as_support_wherever_it_is_written(support, queries, tmp_path, monkeypatch):
    rename_classes(support)
    monkeypatch.chdir(tmp_path)
    command = [*PREDICT, "--support", support, "queries", "--csv"]
    mbtool(*command, "--out", "sheets/named.csv")
    Path("sheets/piped.csv").write_text(text := mbtool(*command).stdout, encoding="utf-8")
    rows = list(csv.reader(io.StringIO(text)))
    assert rows[0][:6] == ["path", "label", "confidence", "unknown", "set", "decision"]
    assert len(rows[0]) == 9 and all(each.startswith("p(") for each in rows[0][6:])
    assert rows[1][1] == "'=1+1"
    rows[2][1] = ""
    with Path("sheets/excel.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=";").writerows(rows)
    for sheet, added in {"named": 2, "piped": 2, "excel": 1}.items():
        merged = predict("--support", support, "--support", f"sheets/{sheet}.csv", queries)
        counts = [merged["support"][name]["count"] for name in AWKWARD_NAMES.values()]
        assert counts == [8 + added, 7, 4] and len(merged["classes"]) == 3


def test_a_saved_classifier_needs_no_support_and_takes_more(support, queries, tmp_path):
    before = predict("--support", support, queries, "--save", "mine")
    assert (
        "already exists"
        in mbtool(*PREDICT, "--support", support, "--save", "mine", exit_code=1).stderr
    )
    shutil.rmtree(support)
    mbtool("clean")
    again = json.loads(mbtool("predict", "mine", queries, "--json").stdout)
    assert before["warnings"] and again == before | {"warnings": []}
    more = load("mine").adapt({"new": list(scribbles(50, 3, 40))})
    assert more.classes == ["arc", "hook", "new", "zigzag"]


def test_a_large_support_set_goes_through_in_chunks():
    images = {str(label): list(scribbles([5, label], 305, 28)) for label in range(2)}
    classifier = load("builtin:characters").adapt(
        {name: each[:300] for name, each in images.items()}
    )
    answers = classifier.predict(images["0"][300:] + images["1"][300:])
    assert [each.label for each in answers] == ["0"] * 5 + ["1"] * 5


def test_queries_are_drawn_only_as_they_are_answered(support):
    endless = scribbles(1, 10**9, 28)
    assert next(load("builtin:characters").adapt(support).predict(endless)).path == "#0"


def test_names_stay_text_in_the_table(support, queries):
    rename_classes(support)
    (queries / "arc/020.png").rename(queries / "arc/\x1b[31m.png")
    table = mbtool(*PREDICT, "--support", support, queries).stdout
    assert "<b>[red] 日本 é" in table and "\\x1b[31m.png" in table and "\x1b" not in table


@needs_browser
def test_the_contact_sheet_in_a_browser(support, queries, tmp_path):
    rename_classes(support)
    page = mbtool(*PREDICT, "--support", support, queries, "--html").stdout
    shutil.rmtree(queries)
    probe = """<script>onload = () => document.body.textContent = "FOUND" + JSON.stringify({
        widths: [...document.images].map(each => each.naturalWidth),
        confidences: [...document.querySelectorAll("meter")].map(each => each.value),
        labels: [...document.querySelectorAll("strong")].map(each => escape(each.innerText)),
        fetched: performance.getEntriesByType("resource").length,
        overflow: document.documentElement.scrollWidth > innerWidth}) + "FOUND"</script>"""
    found = seen_in_browser(page + probe, tmp_path)
    assert found["widths"] == [64] * 6 and not found["fetched"] and not found["overflow"]
    assert found["confidences"] == sorted(found["confidences"])
    assert "%3Cb%3E%5Bred%5D%20%u65E5%u672C%20%E9" in found["labels"]


def test_bad_requests_name_their_cause(support, queries, tmp_path):
    for split in ("train", "test"):
        shutil.copytree(support, tmp_path / "splits" / split)
    shutil.copytree(support / "arc", tmp_path / "unlabelled")
    (tmp_path / "bare.csv").write_text("path,kind\na.png,arc\n")
    for arguments, exit_code, cause in [
        ([queries], 2, "no classes of its own"),
        (["--support", support], 2, "nothing to classify"),
        (["--support", support, queries, "--csv", "--json"], 2, "exclude each other"),
        (["--support", tmp_path / "unlabelled", queries], 1, "not in a class folder"),
        (["--support", tmp_path / "splits", queries], 2, "look like splits"),
        (["--support", tmp_path / "bare.csv", queries], 1, "Add a column named 'label'"),
        (["--support", tmp_path / "bare.csv", queries, "--out", tmp_path / "bare.csv"], 2, "lost"),
    ]:
        assert cause in mbtool(*PREDICT, *arguments, exit_code=exit_code).stderr
    with pytest.raises(MbtoolError, match="Did you mean 'builtin:photos'"):
        load("builtin:photo")


def test_the_example(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["example"])
    runpy.run_path(str(ROOT / "examples" / "classify_digits.py"))
    assert float(capsys.readouterr().out.split("Accuracy: ")[1].split("%")[0]) > 80
