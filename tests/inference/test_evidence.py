"""Which labels may back a bound on errors."""

from pathlib import Path

import pytest

from mbtool.inference import MbtoolError, load
from tests.sources import write_class_folders

CLASSES = ("arc", "hook", "zigzag")


@pytest.fixture(autouse=True)
def paths(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return sorted(write_class_folders(Path("all"), dict.fromkeys(CLASSES, 12)).glob("*/*"))


def table(paths, header="", cells=""):
    lines = (f"{path},{path.parent.name}{cells}" for path in paths)
    Path("labels.csv").write_text("\n".join([f"path,label{header}", *lines]))
    return "labels.csv"


@pytest.mark.parametrize(
    ("header", "cells", "total"),
    [
        ("", "", 36),
        (",how", ",by my colleague", 36),
        (",how", ",labelled", 0),
        (",how,evidence_weight", ",checked,", 0),
        (",how,evidence_weight", ',checked,"0,25"', 9),
        (",evidence_weight", ",0", 0),
        (",confidence,set,checked", ",0.9,arc,yes", 0),
    ],
)
def test_a_label_counts_as_its_table_says(paths, header, cells, total):
    classifier = load("builtin:characters").adapt(table(paths, header, cells))
    classifier.save("kept")
    for each in (classifier, load("kept").adapt()):
        assert each.predictor.evidence.weights.sum() == total
        decisions = {answer.decision for answer in each.predict(["all"], max_error=0.1)}
        assert ("accept" in decisions) == (total == 36)
        assert any("cannot back" in warning for warning in each.report.warnings) == (total < 36)


def test_a_thin_class_holds_back_the_limit_unless_it_is_as_rare_in_the_folder(paths):
    model, by_class = load("builtin:characters"), {name: [] for name in CLASSES}
    for path in paths[:27]:
        by_class[path.parent.name].append(path)
    even, rare = (model.adapt(by_class, max_error=0.1, prior=x) for x in ("uniform", "support"))
    assert "accept" not in {answer.decision for answer in even.predict(["all"])}
    assert f"Label at least 5 more of '{CLASSES[2]}'" in even.report.warnings[-1]
    assert "accept" in {answer.decision for answer in rare.predict(["all"])}


@pytest.mark.parametrize("weight", ["yes", "2", "-1", "nan"])
def test_a_weight_that_is_no_share_is_refused(paths, weight):
    with pytest.raises(MbtoolError, match="row 2: the evidence_weight"):
        load("builtin:characters").adapt(table(paths, ",evidence_weight", f",{weight}"))


def test_random_images_that_the_others_could_not_have_named_are_errors(paths):
    rows = [f"{path},{path.parent.name},,1" for path in paths[:25]] + [f"{paths[30]},,none,1"]
    Path("labels.csv").write_text("\n".join(["path,label,how,evidence_weight", *rows]))
    evidence = load("builtin:characters").adapt("labels.csv").predictor.evidence
    assert sorted(evidence.truths[evidence.is_wrong]) == [-1, 2] and len(evidence.truths) == 26


def test_suggestions_keep_how_they_were_chosen(paths):
    model, by_class = load("builtin:characters"), {name: [] for name in CLASSES}
    for each in (suggestions := model.suggest(["all"], count=24)):
        by_class[Path(each.path).parent.name].append(each)
    assert [n for n, each in enumerate(suggestions, 1) if each.evidence_weight] == [16, 20, 24]
    assert len({each.path for each in suggestions}) == 24
    assert model.adapt(by_class).predictor.evidence.weights.sum() == 3
