"""A detector on a line: bad examples, the dial, tiles, masks and drift."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

from mbtool.inference import load
from tests.parts import SIZE, part, write_parts
from tests.sources import write_class_folders
from tests.tiny import mbtool


def printed(*command):
    return json.loads(mbtool(*command, "--json").stdout)


def flagged(found):
    return {Path(x["path"]).stem for x in found["predictions"] if x["decision"] == "flag"}


DEFECTS = {
    f"{kind}-{first + n}" for kind, first in (("stain", 200), ("hole", 300)) for n in range(3)
}


def test_a_bad_example_is_named_and_blinds_nothing(photos):
    (bad,) = write_parts(Path("good"), 1, "hole", 900)
    found = printed("predict", *photos, "--support", "good", "belt")
    assert "cannot back" not in str(found["warnings"])
    assert flagged(found) >= DEFECTS and found["support"]["good"]["suspect_paths"][0] == bad


def test_every_example_and_the_unlabelled_folder_enter_the_bank(photos):
    write_parts(Path("good"), 20, first=10), write_parts(Path("belt"), 10, first=150)
    model = load(photos[0], size=SIZE[1])
    assert len(model.adapt("good").predictor.embedder.bank.codes) == 30
    (learned := model.adapt("good", unlabelled="belt")).save("learned")
    assert len(learned.predictor.embedder.bank.codes) >= 50
    answers = list(learned.predict(["belt"]))
    assert {Path(x.path).stem for x in answers if x.decision == "flag"} >= DEFECTS
    assert list(load("learned").adapt().predict(["belt"])) == answers


def test_the_dial_moves_the_cut_off_and_is_saved(photos):
    command = ["predict", *photos, "--support", "good", "belt"]
    strict, loose = (
        printed(*command, "--false-alarms", x, "--save", f"at{x}") for x in (0.01, 0.5)
    )
    assert flagged(strict) < flagged(loose) == flagged(printed("predict", "at0.5", "belt"))
    assert flagged(printed("predict", "at0.5", "belt", "--false-alarms", 0.01)) == flagged(strict)
    assert [x["unknown"] for x in strict["predictions"]] == [
        x["unknown"] for x in loose["predictions"]
    ]
    assert "good images back a rate" in mbtool(*command).stdout


def test_a_limit_on_misses_sets_the_cut_off_by_the_defects(photos):
    write_parts(Path("defects"), 9, "stain", 700)
    command = ["predict", *photos, "--support", "good", "--defects", "defects", "belt"]
    plain = printed("predict", *photos, "--support", "good", "defects")["predictions"]
    found = printed(*command, "--max-miss", 0.3)
    # A tenth defect would be under the third lowest of nine in three cases of ten.
    assert found["dial"]["setting"]["cutoff"] == pytest.approx(
        sorted(x["unknown"] for x in plain)[2], abs=1e-5
    )
    assert found["dial"]["setting"]["misses"]["estimate"] == pytest.approx(0.3)
    assert "accept" not in {each["decision"] for each in found["predictions"]}
    assert "give 10 more defects" in str(printed(*command, "--max-miss", 0.05)["warnings"])
    write_parts(Path("known/good"), 9, first=600), write_parts(Path("known/hole"), 4, "hole", 700)
    page = mbtool("score", *photos, "--support", "good", "known", "--html").stdout
    assert "Misses against false alarms" in page and "defects missed" in page


def write_sheet(path, seed, defect=None):
    """Three by three parts. A defect is at (600, 240)."""
    path.parent.mkdir(exist_ok=True)
    sheet = Image.new("RGB", (720, 480))
    for place in range(9):
        own = part(9 * seed + place, defect if place == 5 else None)
        sheet.paste(own, (place % 3 * 240, place // 3 * 160))
    sheet.save(path)


def test_tiles_find_a_small_defect_whose_box_a_second_classifier_takes(photos):
    for seed in range(5):
        write_sheet(Path(f"sheets/{seed}.png"), seed)
    write_sheet(Path("line/bad.png"), 7, "hole"), write_sheet(Path("line/fine.png"), 8)
    command = ["predict", *photos, "--support", "sheets", "line", "--tile", 240]
    found = printed(*command, "--false-alarms", 0.01, "--regions", "boxes.csv", "--save", "tiled")
    assert flagged(found) == {"bad"} and found["support"]["sheets"]["count"] == 5
    assert found["predictions"][0]["spot"] == pytest.approx([600 / 720, 0.5], abs=0.04)
    box = next(csv.DictReader(Path("boxes.csv").read_text().splitlines()))
    assert 480 < int(box["xmin"]) < 600 < int(box["xmax"]) and int(box["ymin"]) < 240 < int(
        box["ymax"]
    )
    write_parts(Path("hole"), 4, "hole", 500)
    named = printed("predict", *photos, "--support", "good", "--support", "hole", "boxes.csv")
    assert named["predictions"][0]["box"][0] == int(box["xmin"])
    load("tiled").adapt().bundle("tiled.mbtool")
    assert printed("predict", "tiled.mbtool", "line")["predictions"] == found["predictions"]
    assert (
        "keeps its examples" in mbtool("predict", "tiled", "line", "--tile", 99, exit_code=2).stderr
    )
    assert "for one class" in mbtool(*command, "--support", "hole", exit_code=2).stderr


def test_what_a_mask_hides_changes_no_answer(photos):
    mask = Image.new("L", (240, 160))
    ImageDraw.Draw(mask).rectangle((100, 60, 140, 100), fill=255)
    mask.save("mask.png")
    part(50).save("plain.png"), part(50, "hole").save("hidden.png")
    part(50, "hole", (0.2, 0.5)).save("seen.png")
    queries = ["plain.png", "hidden.png", "seen.png"]
    assert "hidden" in flagged(printed("predict", *photos, "--support", "good", *queries))
    mbtool("predict", *photos, "--support", "good", "--ignore", "mask.png", "--save", "masked")
    plain, hidden, seen = printed("predict", "masked", *queries)["predictions"]
    assert plain["unknown"] == hidden["unknown"] and seen["decision"] == "flag"
    Image.new("L", (9, 9)).save("mask.png")
    command = ["predict", *photos, "--support", "good", "--ignore", "mask.png", "belt"]
    assert "all of one colour" in mbtool(*command, exit_code=2).stderr


@pytest.mark.parametrize("margin", [0, 500])
def test_regions_are_in_pixels_of_the_upright_file(photos, margin):
    canvas, exif = Image.new("RGB", (3000 + margin, 2400 + margin)), Image.Exif()
    canvas.paste(part(50, "hole", (0.25, 0.5)).resize((3000, 2400)), (margin, margin))
    exif[0x0112] = 6
    canvas.rotate(90, expand=True).save("large.jpg", exif=exif)
    name = "large.jpg#box=500,500,9000,9000" if margin else "large.jpg"
    box = next(load(photos[0], size=SIZE[1]).adapt("good").predict([name])).regions[0].box
    centre = np.reshape(box, (2, 2)).mean(axis=0)
    assert centre == pytest.approx([margin + 750, margin + 1200], abs=200)


def test_drift_is_noticed_and_changes_no_answer(support, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    usual = {"arc": 54, "hook": 6}
    write_class_folders(Path("folder"), {"arc": 135, "hook": 15}, first=20)
    write_class_folders(Path("same"), usual, first=200)
    write_class_folders(Path("shifted"), {"arc": 35, "hook": 25}, first=200)
    check = load("builtin:characters").adapt(support).draw_check("folder", 40)
    check.save("checked", {path: Path(path).parent.name for path in check.paths})
    same, shifted = (printed("predict", "checked", each) for each in ("same", "shifted"))
    assert same["drift"] == {"found": False, "reasons": []}
    assert shifted["drift"]["found"] and "more 'hook': 4" in str(shifted["drift"])
    for one, other in zip(same["predictions"][:30], shifted["predictions"], strict=False):
        assert one["probabilities"] == pytest.approx(other["probabilities"], abs=1e-5)
    assert (
        "no longer applies"
        in mbtool("predict", "checked", "shifted", "--strict", exit_code=1).stderr
    )
    assert "drift" not in printed("predict", "checked", "same/hook")
    assert "drift" not in printed("predict", "builtin:characters", "--support", support, "same")


def test_the_stated_false_alarms_are_those_of_an_order_statistic(photos):
    """With none of n examples above the cut-off, the exact limit is 1 - 0.025 ** (1 / n)."""
    dial = load(photos[0], size=SIZE[1]).adapt("good", false_alarms=0.001).report.dial
    assert dial.setting.false_alarms.interval == pytest.approx((0, 1 - 0.025 ** (1 / dial.good)))
    assert np.all(np.diff([each.cutoff for each in dial.curve]) < 0)
