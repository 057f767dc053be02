"""The README's first command, on crops of the two photographs that scikit-learn ships."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_sample_image

from mbtool.encoders.registry import PUBLISHED
from mbtool.encoders.stand_in import write_tiny_dino
from mbtool.inference import load
from tests.tiny import mbtool

OWN_ENVIRONMENT = dict(os.environ)  # before the fixtures cut it off from the network
WITHOUT_TENSORFLOW = "import sys; sys.modules['tensorflow'] = None; import mbtool.__main__"
CLASSES = ("china", "flower")


@pytest.fixture
def command(tmp_path):
    rng = np.random.default_rng(0)
    for name in CLASSES:
        photograph = Image.fromarray(load_sample_image(f"{name}.jpg"))
        for part, count in (("support", 5), ("queries", 2), ("others", 8)):
            (tmp_path / part / name).mkdir(parents=True)
            for number, (left, top) in enumerate(rng.integers(0, 100, (count, 2))):
                crop = photograph.crop((left + 80, top, left + 400, top + 320))
                crop.save(tmp_path / part / name / f"{number}.jpg")
    support, queries = tmp_path / "support", tmp_path / "queries"
    return ["predict", "builtin:photos", "--support", support, queries, "--json"]


def predictions_in(printed):
    predictions = json.loads(printed)["predictions"]
    assert [each["label"] for each in predictions] == ["china", "china", "flower", "flower"]
    return predictions


def test_through_a_tiny_encoder_of_the_same_width(command, tmp_path, monkeypatch):
    encoder = write_tiny_dino(tmp_path / "dino", width=384)
    assert "other weights" in mbtool(*command, "--encoder", encoder, exit_code=1).stderr
    monkeypatch.setattr(
        "mbtool.encoders.hub.file_digest", lambda _: PUBLISHED["dinov2-small"].weights
    )
    usual = predictions_in(mbtool(*command, "--encoder", encoder).stdout)
    saving = [*command, "--encoder", encoder, "--size", 56, "--save", "small"]
    saving += ["--unlabelled", tmp_path / "others", "--unlabelled", tmp_path / "queries"]
    smaller = predictions_in(mbtool(*saving).stdout)
    assert smaller != usual and load("small").adapt().predictor.correction.opinion

    # Nothing is cached, and still it needs no TensorFlow: the encoder has been converted.
    again = ["predict", "small", command[4], "--json"]
    printed = subprocess.check_output(
        [sys.executable, "-c", WITHOUT_TENSORFLOW, *again],
        env=os.environ | {"MBTOOL_CACHE_MB": "0"},
    )
    assert predictions_in(printed) == smaller
    assert "--size" in mbtool(*again, "--size", 70, exit_code=2).stderr


@pytest.mark.slow
def test_through_the_real_encoder_where_the_hub_answers(command, tmp_path):
    process = subprocess.run(
        [sys.executable, "-m", "mbtool", *command, "--workspace", tmp_path / "work"],
        env=OWN_ENVIRONMENT,
        capture_output=True,
        text=True,
    )
    if "could not be downloaded" in process.stderr:
        pytest.skip("the Hugging Face hub does not answer")
    assert process.returncode == 0, process.stderr
    for each in predictions_in(process.stdout):
        assert each["probabilities"][each["label"]] > 0.9 and each["set"] == [each["label"]]
