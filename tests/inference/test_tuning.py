"""Tuning an encoder of one random block, on arrows that point left and right."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

from mbtool.encoders import tuning as training
from mbtool.encoders.registry import encoder_named
from mbtool.inference import job_tuner, load, tuning
from mbtool.runs.run import BUILTIN_FOLDER
from tests.parts import SIZE
from tests.tiny import mbtool


def write_arrows(folder, count, first=0):
    for name, way in (("left", -1), ("right", 1)):
        (folder / name).mkdir(parents=True)
        for seed in range(first, first + count):
            rng = np.random.default_rng([seed, way + 1])
            image = Image.fromarray(np.uint8(rng.uniform(60, 160, (7, 7, 3)))).resize((112, 112))
            x, y = rng.uniform(50, 62, 2)
            draw = ImageDraw.Draw(image)
            draw.line((x - 40 * way, y, x, y), "white", 6)
            draw.polygon([(x, y - 25), (x, y + 25), (x + 40 * way, y)], "white")
            image.save(folder / name / f"{seed}.png")


@pytest.fixture
def run(photos, converted_stand_in, monkeypatch):
    """builtin:photos, with the stand-in for its encoder."""
    (folder := Path("tiny")).mkdir()
    for path in (BUILTIN_FOLDER / "photos").iterdir():
        (folder / path.name).write_bytes(path.read_bytes())
    settings = json.loads((folder / "run.json").read_text())
    own = {"weights": encoder_named(str(converted_stand_in[1]), None)[0].weights, "size": SIZE[1]}
    settings["settings"]["inputs"]["pretrained"] |= own
    (folder / "run.json").write_text(json.dumps(settings))
    Path("sources").mkdir(), Path("sources/dinov2-small").symlink_to(converted_stand_in[1])
    monkeypatch.setenv("MBTOOL_SOURCES", str(Path("sources").resolve()))
    for module, name, value in [
        (tuning, "FEWEST_LABELS", 20),
        (tuning, "LEAST_ERROR", -1),
        (tuning, "TOLERATED", np.inf),
        (training, "FEWEST_STEPS", 8),
        (training, "MOST_STEPS", 8),
        (training, "STEPS_BETWEEN_SAVES", 4),
    ]:
        monkeypatch.setattr(module, name, value)
    write_arrows(Path("arrows"), 20), write_arrows(Path("new"), 3, first=50)
    return "tiny"


@pytest.mark.slow
def test_a_tuned_classifier_is_an_ordinary_one_whose_taught_examples_are_no_evidence(run):
    found = json.loads(
        mbtool("tune", run, "--support", "arrows", "--save", "tuned", "--json").stdout
    )
    assert found["tuned"] and found["symmetries"] == ["upside down"]
    tuned, plain = load("tuned").adapt(), load(run).adapt("arrows")
    assert (len(tuned.predictor.evidence.truths), len(plain.predictor.evidence.truths)) == (8, 40)
    assert len(load("tuned").adapt("arrows").predictor.evidence.truths) == 8
    answers = [[x.probabilities["left"] for x in each.predict(["new"])] for each in (tuned, plain)]
    assert answers[0] != answers[1]
    assert "tuned already" in mbtool("tune", "tuned", "--save", "again", exit_code=2).stderr

    tuned.bundle("tuned.mbtool")
    program = (
        "import sys; from mbtool.inference import load; classifier = load('tuned.mbtool').adapt();"
        "print([x.probabilities['left'] for x in classifier.predict(['new'])]);"
        "assert 'tensorflow' not in sys.modules"
    )
    bare = os.environ | {"MBTOOL_SOURCES": "", "MBTOOL_ENCODERS": "elsewhere"}
    printed = subprocess.check_output([sys.executable, "-c", program], env=bare, timeout=100)
    assert json.loads(printed) == pytest.approx(answers[0], abs=0.03)
    mbtool("export", "tuned", "--format", "savedmodel", "--out", "model")
    import tensorflow as tf

    exported = tf.saved_model.load("model").classify(np.array(Image.open("new/left/50.png"))[None])
    assert float(exported["probabilities"][0, 0]) == pytest.approx(answers[0][0], abs=0.03)


def test_a_stopped_tuning_ends_as_an_unbroken_one(run, converted_stand_in, monkeypatch):
    pixels = np.stack([np.array(Image.open(x)) for x in sorted(Path("arrows").glob("*/*"))])
    arguments, view, calls = (
        (converted_stand_in[1], pixels, np.arange(40, dtype="i") // 20, []),
        training.random_view,
        [],
    )
    whole = training.tuned_weights(*arguments, Path("whole.npz"))

    def failing_once(*given):
        calls.append(given)
        if len(calls) == 6 * training.BATCH:
            raise KeyboardInterrupt
        return view(*given)

    monkeypatch.setattr(training, "random_view", failing_once)
    with pytest.raises(KeyboardInterrupt):
        training.tuned_weights(*arguments, Path("broken.npz"))
    resumed = training.tuned_weights(*arguments, Path("broken.npz"))
    assert len(calls) == (6 + 4) * training.BATCH
    for name, each in whole.items():
        np.testing.assert_allclose(resumed[name], each, atol=1e-6)


def test_with_few_labels_the_pretrained_encoder_is_kept(photos):
    write_arrows(Path("arrows"), 5)
    said = mbtool("tune", *photos, "--support", "arrows", "--save", "kept").stdout
    assert "fewer than 180 labels" in said and not load("kept").tuned_on


@pytest.mark.slow
def test_a_job_tunes_once_and_a_later_start_keeps_that(run, monkeypatch):
    monkeypatch.setattr(
        job_tuner.JobTuner,
        "_is_due",
        lambda self, standing, _: len(standing.labels) >= 24 and not self._folder.exists(),
    )
    job = load(run).start("arrows", tune=True)
    job.tell({path: Path(path).parent.name for path in job.ask(24)})
    assert "--tune" in str(load(run).start("arrows").progress["warnings"])
    while paths := job.ask(4):
        job.tell({path: Path(path).parent.name for path in paths})
        job.wait()
    assert job.model.tuned_on and load(run).start("arrows").model.tuned_on == job.model.tuned_on
