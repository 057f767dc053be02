"""A classifier on its way to other machines: bundles, pipes, exports and versions."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

from mbtool.encoders import engines
from mbtool.inference import load
from tests.parts import write_parts
from tests.serving.commands import predictions, started
from tests.tiny import mbtool


def test_a_bundle_answers_as_the_checked_classifier_with_nothing_else(saved, monkeypatch):
    check = load(saved).adapt().draw_check("belt", max_error=0.3)
    check.save("checked", {path: Path(path).name.split("-")[0] for path in check.paths})
    expected = predictions("checked", "belt")
    mbtool("export", "checked", "--format", "bundle", "--out", "parts.mbtool")
    report = json.loads(zipfile.ZipFile("parts.mbtool").read("check-report.json"))
    assert report["accepted"] == sum(each["decision"] == "accept" for each in expected) > 0
    shutil.rmtree("work"), shutil.rmtree("encoders")
    monkeypatch.setattr("mbtool.encoders.encoding.weights_folder", None)
    mbtool("predict", "parts.mbtool", "--save", "copy")
    assert predictions("copy", "belt") == expected
    assert {(x["label"], x["decision"]) for x in expected} == {
        ("good", "accept"),
        ("hole", "accept"),
        ("good", "unknown"),  # the stains, of which it has no example
    }
    for precision, tolerance in (("float32", 1e-6), ("bfloat16", 0.02)):
        monkeypatch.setenv("MBTOOL_PRECISION", precision)
        with started("predict", "parts.mbtool", "-", "--jsonl") as process:
            for each in expected:  # each answer must come before the next question
                print(each["path"], file=process.stdin, flush=True)
                found = json.loads(process.stdout.readline())
                assert found["probabilities"] == pytest.approx(each["probabilities"], abs=tolerance)
                for key in ("label", "set", "decision"):
                    assert found[key] == each[key]
            assert process.communicate() == ("", None) and process.returncode == 0


def test_a_bundle_names_no_file_and_gives_the_figures_of_its_source(photos, tmp_path):
    (
        write_parts(Path("secret-examples/good"), 6),
        write_parts(Path("secret-examples/hole"), 3, "hole"),
    )
    Path("belt").rename("secret-belt"), Path("secret-belt/secret.png").write_text("no image")
    Path("none.csv").write_text("path,label,how\nsecret-belt/stain-200.png,,none")
    model = load(photos[0], size=photos[-1])
    check = model.adapt("secret-examples", "none.csv", unlabelled="secret-belt").draw_check(
        "secret-belt"
    )
    verdicts = {path: Path(path).name.split("-")[0] for path in check.paths}
    check.save("checked", verdicts)
    own = check.report(verdicts)
    assert own.mistakes and "secret" in str(own.warnings)
    mbtool("export", tmp_path / "work/runs/checked", "--format", "bundle", "--out", "parts.mbtool")
    content = Path("parts.mbtool").read_bytes()
    assert not [x for x in ("secret", ".png", tmp_path.name) if x.encode() in content]
    report = json.loads(zipfile.ZipFile("parts.mbtool").read("check-report.json"))
    # The whole folder was judged, so its own error is known exactly.
    (low, high), (exact, _) = report["error"]["interval"], own.error.interval
    assert low < exact - 0.05 and exact + 0.1 < high


def test_a_damaged_or_forged_bundle_is_refused(saved):
    mbtool("export", saved, "--format", "bundle", "--out", "sound")
    Path("cut").write_bytes(Path("sound").read_bytes()[:-1000])
    assert "damaged" in mbtool("predict", "cut", "belt", exit_code=1).stderr
    with zipfile.ZipFile("sound") as sound, zipfile.ZipFile("forged", "w") as forged:
        for name in sound.namelist():
            forged.writestr(name, sound.read(name) + b" " * name.endswith(".tflite"))
    assert "another encoder" in mbtool("predict", "forged", "belt", exit_code=1).stderr


def test_features_of_another_precision_are_not_taken_from_the_cache(saved, monkeypatch):
    def features():
        return next(load(saved).adapt().predict(["belt/good-100.png"], features=True)).features

    exact = features()
    monkeypatch.setenv("MBTOOL_PRECISION", "bfloat16")
    if not engines._has_bfloat16():  # then LiteRT stands in for it, a little off
        monkeypatch.setattr(engines, "_has_bfloat16", lambda: True)
        copies = lambda path: [lambda x, f=f: 1.01 * f(x) for f in engines._in_litert(path)]  # noqa: E731
        monkeypatch.setattr(engines, "_in_openvino", copies)
    assert 0 < np.abs(features() - exact).max() < 0.02
    monkeypatch.setenv("MBTOOL_PRECISION", "float32")
    np.testing.assert_array_equal(features(), exact)


def test_an_update_can_be_undone(saved):
    write_parts(Path("stain"), 2, "stain", 400)
    before = predictions(saved, "belt")
    update = mbtool("predict", saved, "--support", "stain", "belt", "--save", saved, "--force")
    assert "More images would help" in update.stderr and predictions(saved, "belt") != before
    assert "Warning" not in mbtool("predict", saved, "belt").stderr
    undo = update.stderr.split("To go back to it: mbtool ")[1].splitlines()[0]
    mbtool(*undo.split())
    assert predictions(saved, "belt") == before
    assert load("parts.v2").adapt().classes == ["good", "hole", "stain"]
