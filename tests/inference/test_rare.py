"""One class, heat maps, and the search for what is rare, on parts with painted defects."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_digits

from mbtool.heuristics import rarity
from mbtool.inference import load, storage
from tests.parts import SIZE, write_parts
from tests.sources import write_class_folders
from tests.tiny import mbtool


def printed(*command):
    return json.loads(mbtool(*command, "--json").stdout)


def is_good(answer):
    return Path(answer["path"]).name.startswith("good")


def test_ten_good_parts_flag_the_defects_and_show_where(photos):
    places = write_parts(Path("more"), 6, "stain", 400) | write_parts(Path("more"), 6, "hole", 500)
    command = ["predict", *photos, "--support", "good", "belt", "more"]
    answers = printed(*command, "--heatmaps", "heat", "--save", "parts")["predictions"]
    said = [(each["label"], each["decision"], bool(each["regions"])) for each in answers]
    assert {*said} <= {("good", "pass", False), (None, "flag", True)}
    assert not {"probabilities", "confidence", "set"} & answers[0].keys()
    assert all(each["decision"] == "flag" for each in answers if not is_good(each))
    assert sum(each["decision"] == "pass" for each in answers if is_good(each)) >= 19
    for each in (x for x in answers if x["path"] in places):
        assert each["spot"] == pytest.approx(places[each["path"]], abs=0.1)
        heat, plain = (np.float32(Image.open(each[key])) for key in ("heatmap", "path"))
        x, y = np.int32(places[each["path"]] * plain.shape[1::-1])
        assert heat.shape == plain.shape and np.abs(heat - plain)[y, x].sum() > 25
        left, top, right, bottom = (region := each["regions"][0])["box"]
        assert left < x < right and top < y < bottom
        assert 0 < region["area"] <= (right - left + 1) * (bottom - top + 1) / (240 * 160)
    again = printed("predict", "parts", "belt", "more")["predictions"]
    assert again == [{k: x for k, x in each.items() if k != "heatmap"} for each in answers]
    page = mbtool("predict", "parts", "belt", "--html").stdout
    assert page.count("<img") == 60 and page.index("hole-") < page.index("good-1")


def test_one_class_is_scored_and_backs_no_limit_without_a_check(photos):
    write_parts(Path("known/good"), 40, first=600), write_parts(Path("known/hole"), 4, "hole", 700)
    strangers = printed("score", *photos, "--support", "good", "known")["strangers"]
    assert (strangers["auroc"], strangers["called_unknown"]) == (1, 1)
    write_parts(Path("good"), 30, first=10)
    limited = printed("predict", *photos, "--support", "good", "known", "--max-error", 0.2)
    assert {each["decision"] for each in limited["predictions"]} == {"pass", "flag"}
    check = load(photos[0], size=SIZE[1]).adapt("good").draw_check("known", 30, max_error=0.2)
    report = check.report({path: Path(path).parent.name for path in check.paths})
    low, high = report.per_class["hole"].count.interval
    assert report.accepted >= 32 and low <= 4 <= high
    assert report.per_class["hole"].recall.estimate == 1
    assert all(each.truth == "good" for each in report.mistakes)


@pytest.mark.parametrize(("max_miss", "accepts"), [(0.3, True), (0.1, False)])
def test_a_checked_detector_accepts_what_its_report_says(photos, max_miss, accepts):
    detector = load(photos[0], size=SIZE[1]).adapt("good", max_error=0.2, max_miss=max_miss)
    check = detector.draw_check("belt")
    verdicts = {path: "good" if "good" in Path(path).name else "defect" for path in check.paths}
    check.save("checked", verdicts)
    decisions = [each.decision for each in load("checked").adapt().predict(["belt"])]
    assert decisions.count("accept") == check.report(verdicts).accepted
    assert ("accept" in decisions) == accepts


def test_a_stranger_is_never_filed_under_a_class(photos):
    write_parts(Path("hole"), 8, "hole", 500)
    Image.new("RGB", (64, 64)).save("belt/black.png")
    Path("none.csv").write_text("path,label,how\nbelt/stain-200.png,,none")
    support = [x for each in ("good", "hole", "none.csv") for x in ("--support", each)]
    table = mbtool("predict", *photos, *support, "belt", "--sort-into", "sorted", "--csv").stdout
    unknown = {each.name for each in Path("sorted/_unknown").iterdir()}
    assert unknown >= {"black.png", "stain-200.png", "stain-201.png", "stain-202.png"}
    assert len(unknown) < 8
    decisions = {Path(x["path"]).name: x["decision"] for x in csv.DictReader(io.StringIO(table))}
    assert decisions == {name: "unknown" * (name in unknown) for name in decisions}


def test_a_flagged_row_never_teaches_its_defect_as_good(photos):
    mbtool("predict", *photos, "--support", "good", "belt/hole-300.png", "--csv", "--out", "a.csv")
    header, row = Path("a.csv").read_text().splitlines()
    again = ["predict", *photos, "--support", "good", "--support", "a.csv", "belt/hole-301.png"]
    assert row.split(",")[1:3] == ["", "flag"]
    assert printed(*again)["support"]["good"]["count"] == 10
    mbtool("predict", *photos, "--support", "good", "belt", "--csv", "--out", "a.csv")
    assert printed(*again)["support"]["good"]["count"] == 10
    Path("a.csv").write_text(f"{header}\n{row.replace(',,', ',hole,', 1)}")
    assert printed(*again)["classes"] == ["good", "hole"]
    earlier = "path,label,confidence,unknown,set,decision,checked"
    Path("a.csv").write_text(f"{earlier}\nbelt/hole-300.png,good,1,0.6,good,unknown,x")
    assert "both 'good' and unknown" in mbtool(*again, exit_code=1).stderr


def test_an_image_of_the_bank_still_shows_its_defect(photos):
    good, defect = sorted(Path("good").iterdir()), Path("belt/hole-300.png")
    model, examples = load(photos[0], size=SIZE[1]), {"a": good[:2], "b": good[2:4]}
    within, without = (
        next(model.adapt(examples, unlabelled=folder).predict([defect])).unusual
        for folder in ([*good, defect], good)
    )
    np.testing.assert_allclose(within, without, atol=1e-3)


def test_a_burst_of_good_parts_does_not_lower_the_cut_off(photos):
    model = load(photos[0], size=SIZE[1])
    plain = [np.array(Image.open(path)) for path in sorted(Path("good").iterdir())[:6]]
    burst = [each + np.uint8(lighter) for each in plain for lighter in range(3)]
    levels = [model.adapt({"good": x}).predictor.cutoff for x in (plain, burst)]
    assert levels[1] > 0.7 * levels[0]


def test_characters_need_only_one_class_too(tmp_path):
    write_class_folders(tmp_path / "one", {"arc": 40})
    others = write_class_folders(tmp_path / "all", {"arc": 30, "hook": 10}, first=40)
    score = load("builtin:characters").adapt(tmp_path / "one").score(others)
    assert score.strangers.auroc > 0.95 and score.strangers.others_called_unknown <= 0.2
    command = ["predict", "builtin:characters", "--support", tmp_path / "one", others]
    assert "no patches" in mbtool(*command, "--heatmaps", tmp_path / "heat", exit_code=2).stderr


def test_suggest_finds_the_defects_and_more_like_one(photos):
    picks = printed("suggest", *photos, "belt", "--support", "good", "--count", 4)["suggestions"]
    assert sum(not is_good(each) for each in picks) >= 3
    like = printed("suggest", *photos, "belt", "--like", "belt/stain-200.png", "--count", 2)
    assert sorted(Path(x["path"]).stem for x in like["suggestions"]) == ["stain-201", "stain-202"]


def test_picks_seek_the_rare_only_where_one_class_fills_the_folder():
    labels, even, dull = np.arange(12) % 3, np.arange(90) % 3, np.arange(90) // 40 // 2
    assert not rarity.seeking_turns(8, labels, np.eye(3)[even]).any()
    assert rarity.seeking_turns(8, labels, np.eye(3)[dull]).all()
    assert rarity.seeking_turns(20, labels[:0], None).tolist().count(True) == 6


def test_none_of_these_teaches():
    """The named classes are mixed, so that eights do not seem strange among them."""
    digits = load_digits()

    def images(kinds, rows):
        return [
            np.uint8(15 * x) for each in kinds for x in digits.images[digits.target == each][rows]
        ]

    def called_unknown(classifier, kinds):
        return np.mean(
            [x.decision == "unknown" for x in classifier.predict(images(kinds, slice(8, 28)), 0.5)]
        )

    model, others = load("builtin:characters"), (0, 1, 2, 3, 4, 5, 6, 7, 9)
    named = {"low": images(others[:5], slice(8)), "high": images(others[5:], slice(8))}
    before, after = model.adapt(named), model.adapt(named | {"": images([8], slice(4))})
    assert called_unknown(after, [8]) > max(called_unknown(before, [8]) + 0.2, 0.8)
    assert called_unknown(after, others) < called_unknown(before, others) + 0.05


@pytest.mark.parametrize("most_with_patches", [1000, 12])
def test_a_saved_classifier_keeps_its_bank(photos, monkeypatch, most_with_patches):
    monkeypatch.setattr(storage, "MOST_WITH_PATCHES", most_with_patches)
    write_parts(Path("hole"), 5, "hole", 500), write_parts(Path("stain"), 6, "stain", 400)
    for folder in ([], ["--unlabelled", "belt"]):
        command = ["predict", *photos, "--support", "good", "--support", "hole", *folder, "belt"]
        first = printed(*command, "--save", "kept", "--force")["predictions"]
        assert printed("predict", "kept", "belt")["predictions"] == first
        added = mbtool(
            "predict", "kept", "--support", "stain", "--unlabelled", "good", "belt", "--csv"
        )
        rows = list(csv.DictReader(io.StringIO(added.stdout)))
        assert [x["label"] for x in rows if "stain" in Path(x["path"]).name] == ["stain"] * 3
