"""Every format answers in its users' runtime as `predict` does, and names none of their files."""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mbtool.encoders.registry import PUBLISHED
from mbtool.images.decoding import read_input
from mbtool.inference import load
from tests.export.runtimes import RUNTIMES, metadata_of
from tests.parts import write_parts
from tests.sources import write_class_folders
from tests.tiny import PROTONET, mbtool

PRIVATE = "confidential"  # in the name of each of the user's files and folders
PARTS = ["belt/good-100.png", "belt/good-101.png", "belt/hole-300.png", "belt/stain-201.png"]


@pytest.fixture
def encoder(converted_stand_in, monkeypatch):
    """The option that names the tiny encoder's own weights, which an export reads."""
    weights = PUBLISHED["dinov2-small"].weights
    monkeypatch.setattr("mbtool.encoders.hub.file_digest", lambda _: weights)
    return ["--encoder", shutil.copytree(converted_stand_in[1], f"{PRIVATE}-encoder")]


def privately_named(folder):
    for path in [each for each in folder.rglob("*") if each.is_file()]:
        path.rename(path.with_name(f"{PRIVATE}-{path.name}"))
    return folder


def checked_export(style, options, expected, images, tmp_path, tolerance=1e-3):
    """Export, compare with `predict`'s answers, search every byte, and return the metadata."""
    folder = Path(tempfile.mkdtemp(prefix=PRIVATE, dir=tmp_path))
    mbtool("export", *options, "--format", style, "--out", out := folder / f"{PRIVATE}-model")
    found, metadata = RUNTIMES[style](out, images), metadata_of(out)

    if len(labels := metadata["labels"]) > 1:
        probabilities = [[each["probabilities"][name] for name in labels] for each in expected]
        np.testing.assert_allclose(found["probabilities"], probabilities, atol=tolerance)
        assert found["sets"].tolist() == [[name in x["set"] for name in labels] for x in expected]
    else:
        assert found.keys() == {"unknown", "decision"}
    np.testing.assert_allclose(found["unknown"], [x["unknown"] for x in expected], atol=tolerance)
    decisions = [metadata["decisions"][number] for number in found["decision"]]
    assert decisions == decisions_in(expected)

    project = Path(__file__).parents[2]
    private = [PRIVATE, tmp_path.name, tmp_path.parent, project, sys.prefix, "site-packages"]
    for path in (each for each in folder.rglob("*") if each.is_file()):
        content = path.read_bytes()
        assert not [name for name in private if str(name).encode() in content], path.name
    return metadata


def predictions(*command):
    return json.loads(mbtool("predict", *command, "--json").stdout)["predictions"]


def decisions_in(answers):
    return [each.get("decision") for each in answers]


def test_photos_with_a_folder_and_none_of_these(photos, encoder, tmp_path):
    write_parts(Path("hole"), 5, "hole", 500)
    write_parts(Path("good"), 1, "hole", 700)  # mislabelled
    Path("good/damaged.png").write_text("no image")
    examples = [x for name in ("good", "hole") for x in ("--support", privately_named(Path(name)))]
    write_parts(Path(f"{PRIVATE}-strangers"), 1, "stain", 600)
    Path(f"{PRIVATE}.csv").write_text(f"path,label,how\n{PRIVATE}-strangers/stain-600.png,,none")
    learning = ["--support", f"{PRIVATE}.csv", "--unlabelled", "belt"]
    assert PRIVATE in mbtool("predict", *photos, *examples, *learning, "--save", "parts").stderr
    learned = load("parts").adapt().predictor
    assert learned.correction.opinion and learned.training.examples.outsiders

    # These images are among the unlabelled ones, and are larger than the encoder's.
    expected, images = predictions("parts", *PARTS), np.stack([Image.open(x) for x in PARTS])
    assert set(decisions_in(expected)) == {None, "unknown"}
    copy = shutil.copytree("work/runs/parts", f"{PRIVATE}-run")
    for style, run, name in (("savedmodel", "parts", "parts"), ("onnx", copy, None)):
        assert checked_export(style, [run, *encoder], expected, images, tmp_path)["run"] == name
    checked_export("tflite", ["parts", *encoder], expected, images, tmp_path)

    mbtool("export", "parts", "--format", "bundle", "--out", bundle := tmp_path / PRIVATE)
    halved = [bundle, *encoder, "--half"]
    metadata = checked_export("tflite", halved, expected, images, tmp_path, tolerance=5e-3)
    assert metadata["run"] is None
    needy = [name for name, x in load("parts").adapt().report.classes.items() if x.needs_more]
    assert f"More images would help these classes: {', '.join(needy)}." in metadata["warnings"]
    assert metadata["decisions"] == ["accept", "review", "unknown", None]
    preprocessing = metadata["preprocessing"]
    assert (preprocessing["channel_order"], preprocessing["layout"]) == ("RGB", "NHWC")


def test_one_class_of_photos_with_no_limit_accepts_nothing(photos, encoder, tmp_path):
    options = [*photos, *encoder, "--support", privately_named(Path("good"))]
    Image.fromarray(np.uint8([[255, 0, 0, 0]] + [[0] * 4] * 7)).save("mask.png")
    options += ["--ignore", "mask.png", "--false-alarms", 0.02]
    for path in [*Path("good").iterdir(), *PARTS]:  # tall images are resized in another order
        Image.open(path).transpose(Image.Transpose.ROTATE_90).save(path)
    expected, images = predictions(*options, *PARTS), np.stack([Image.open(x) for x in PARTS])
    assert set(decisions_in(expected)) == {"pass", "flag"}
    for style in RUNTIMES:
        checked_export(style, options, expected, images, tmp_path)


def drawings_in(folder, run):
    """Add a blank page to the folder, and return its files and their pixels."""
    Image.new("L", (40, 40), 255).save(folder / "arc/blank.png")
    paths, wanted = sorted(folder.glob("*/*")), load(run).embedder.format
    return paths, np.stack([read_input(path, wanted) for path in paths])


def test_drawings_within_a_limit_on_misses(queries, tmp_path):
    examples = write_class_folders(tmp_path / PRIVATE, {"arc": 20, "hook": 20, "zigzag": 20}, 30)
    mbtool(
        "predict", "builtin:characters", "--support", examples, "--max-miss", 0.3, "--save", "kept"
    )
    paths, images = drawings_in(queries, "kept")
    expected = predictions("kept", *paths)
    assert {"accept", "unknown"} <= set(decisions_in(expected))
    metadata = checked_export("onnx", ["kept"], expected, images, tmp_path)
    assert (metadata["max_miss"], metadata["preprocessing"]["channel_order"]) == (0.3, "grey")


def test_a_trained_network_keeps_its_weights_in_onnx(workspace, support, queries, tmp_path):
    mbtool(*PROTONET, "--steps", 2, "--name", "own")
    options = ["own", "--support", privately_named(support), "--max-error", 0.01]
    paths, images = drawings_in(queries, "own")
    expected = predictions(*options, *paths)
    assert set(decisions_in(expected)) == {"review", "unknown"}
    metadata = checked_export("onnx", options, expected, images, tmp_path)
    assert "no answer is accepted" in metadata["warnings"][-1]
