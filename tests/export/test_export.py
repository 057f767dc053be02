"""Exports run in a process that cannot import mbtool or TFP, and answer as `predict` does."""

import json
import subprocess
import sys

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from PIL import Image

from mbtool.images.decoding import read_input
from mbtool.inference import load
from tests.tiny import mbtool

EXPORT = ["export", "builtin:characters"]
STANDALONE = """
import sys
sys.modules["mbtool"] = sys.modules["tensorflow_probability"] = None
import numpy as np
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

given = dict(np.load("given.npz"))
outputs = {
    "fixed": tf.saved_model.load("fixed").signatures["serving_default"](**given),
    "lite": Interpreter("fixed.tflite").get_signature_runner()(images=given["images"]),
    "half": Interpreter("half.tflite").get_signature_runner()(images=given["images"]),
}
np.savez("found.npz", **{f"{m}/{k}": v for m, each in outputs.items() for k, v in each.items()})
"""


def test_all_three_exports_agree_with_predict(support, queries, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fixing = ["--support", support, "--coverage", 0.999]
    mbtool(*EXPORT, *fixing, "--format", "savedmodel", "--out", "fixed")
    mbtool(*EXPORT, *fixing, "--format", "tflite", "--out", "fixed.tflite")
    metadata = json.loads((tmp_path / "fixed/metadata.json").read_text())
    beside = json.loads((tmp_path / "fixed.tflite.metadata.json").read_text())
    assert beside == metadata | {"weights": "float32"}
    (tmp_path / "link.tflite").symlink_to("half.tflite")
    mbtool(*EXPORT, *fixing, "--format", "tflite", "--half", "--out", "link.tflite")
    half, whole = ((tmp_path / f"{name}.tflite").stat().st_size for name in ("half", "fixed"))
    assert half < 0.6 * whole  # the head keeps its 32 bits, and this encoder is small
    assert (metadata["format_version"], metadata["preprocessing"]["size"]) == (1, 28)

    model, labels = load("builtin:characters"), metadata["labels"]
    asked = sorted(queries.glob("*/*"))
    np.savez("given.npz", images=[read_input(path, model.embedder.format) for path in asked])
    subprocess.run([sys.executable, "-c", STANDALONE], check=True, timeout=300)
    found, answers = np.load("found.npz"), list(model.adapt(support, coverage=0.999).predict(asked))
    for export in ("fixed", "lite"):
        expected = [list(each.probabilities.values()) for each in answers]
        np.testing.assert_allclose(
            np.log(found[f"{export}/probabilities"]), np.log(expected), atol=2e-3
        )
        np.testing.assert_allclose(
            found[f"{export}/unknown"], [each.unknown for each in answers], atol=1e-4
        )
    np.testing.assert_allclose(np.log(found["half/probabilities"]), np.log(expected), atol=0.03)
    for export in ("fixed", "lite"):
        assert found[f"{export}/sets"].tolist() == [
            [name in each.set for name in labels] for each in answers
        ]

    assert (
        "--force" in mbtool(*EXPORT, "--format", "savedmodel", "--out", "fixed", exit_code=1).stderr
    )
    (tmp_path / "fixed/notes.txt").touch()
    replacing = [
        *EXPORT,
        "--support",
        support,
        "--format",
        "savedmodel",
        "--out",
        "fixed",
        "--force",
    ]
    mbtool(*replacing)
    assert (tmp_path / "fixed/notes.txt").exists()
    assert json.loads((tmp_path / "fixed/metadata.json").read_text())["coverage"] == 0.9


def test_an_export_decides_as_the_saved_classifier_does(support, queries, tmp_path):
    Image.new("L", (40, 40), 255).save(queries / "arc/blank.png")
    limits = ["--max-error", 0.3, "--max-miss", 0.4, "--prior", "support"]
    mbtool("predict", "builtin:characters", "--support", support, *limits, "--save", "kept")
    mbtool("export", "kept", "--format", "tflite", "--out", tmp_path / "kept.tflite")
    metadata, model = json.loads((tmp_path / "kept.tflite.metadata.json").read_text()), load("kept")
    asked = sorted(queries.glob("*/*"))
    images = np.stack([read_input(path, model.embedder.format) for path in asked])
    found = Interpreter(str(tmp_path / "kept.tflite")).get_signature_runner()(images=images)
    expected = [each.decision for each in model.adapt().predict(asked)]
    assert [metadata["decisions"][number] for number in found["decision"]] == expected
    assert len(set(expected)) > 1 and (metadata["max_error"], metadata["prior"]) == (0.3, "support")


def test_a_classifier_with_a_class_of_blank_pages_can_be_exported(support, tmp_path):
    (support / "empty").mkdir()
    Image.new("L", (40, 40), 255).save(support / "empty/page.png")
    out = tmp_path / "half.tflite"
    mbtool(*EXPORT, "--support", support, "--format", "tflite", "--half", "--out", out)
    found = Interpreter(str(out)).get_signature_runner()(images=np.zeros((1, 28, 28, 1), np.uint8))
    assert found["probabilities"].argmax() == 1 and found["unknown"] < 0.5


def test_an_export_never_replaces_anything_else(support):
    refused = mbtool(*EXPORT, "--format", "savedmodel", "--out", support, "--force", exit_code=1)
    assert "no export" in refused.stderr and len(list(support.glob("*/*"))) == 15
    assert (
        "--support"
        in mbtool(*EXPORT, "--format", "tflite", "--out", support / "a", exit_code=2).stderr
    )
