"""From images, through a pretrained encoder, to a run and its answers."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf

from mbtool.encoders.encoding import Encoding
from mbtool.encoders.registry import encoder_named
from mbtool.encoders.stand_in import write_tiny_dino
from mbtool.errors import MbtoolError
from mbtool.images.decoding import read_input
from mbtool.inference import load
from mbtool.runs.run import open_run
from tests.sources import write_class_folders
from tests.tiny import mbtool


def prepare(*arguments):
    return json.loads(mbtool("prepare", *arguments, "--json").stdout)


@pytest.mark.slow
def test_an_experiment_sets_the_size_that_its_encoder_sees(tmp_path, empty_workspace):
    encoder = write_tiny_dino(tmp_path / "dino", 0)
    images = write_class_folders(tmp_path / "many", {f"c{n}": 4 for n in range(30)})
    (tmp_path / "sizes.toml").write_text(f"""
        title = "Two sizes"
        time = "1h"
        data = '{images}'
        encoder = '{encoder}'
        episodes = 2
        set.training.validation_episodes = 2
        columns = [{{label = "Small", encoder_size = 14}}, {{label = "Large", encoder_size = 28}}]
        rows = [{{label = "ProtoNet", method = "protonet"}}]
    """)
    table = json.loads(mbtool("reproduce", tmp_path / "sizes.toml", "--steps", 1, "--json").stdout)
    runs = [open_run(empty_workspace, cell["runs"][0]) for cell in table["cells"]]
    assert [run.settings.inputs.pretrained.size for run in runs] == [14, 28]


def test_from_a_pretrained_encoder_to_predictions(tmp_path, support, queries, monkeypatch):
    encoder, other = (
        write_tiny_dino(tmp_path / name, seed) for seed, name in enumerate(["dino", "other"])
    )
    images = write_class_folders(tmp_path / "many", {f"c{n}": 4 for n in range(30)})
    features = prepare(images, "--encoder", encoder, "--size", 28)
    assert (features["name"], features["kind"]) == ("many-dino", "features")
    mbtool(
        "train",
        "protonet",
        "--name",
        "head",
        "--steps",
        2,
        "--set",
        "training.validation_episodes=2",
    )
    command = ["predict", "head", "--support", support, queries, "--json"]
    shutil.rmtree(tmp_path / "encoders")
    assert "name that with --encoder" in mbtool(*command, exit_code=2).stderr
    assert "other weights" in mbtool(*command, "--encoder", other, exit_code=1).stderr
    first = mbtool(*command, "--encoder", encoder).stdout
    assert len(json.loads(first)["predictions"]) == 6
    shutil.rmtree(encoder)  # every image is in the cache by now
    assert mbtool(*command).stdout == first
    rows = json.loads(mbtool("eval", "head", "--ood", support, "--episodes", 2, "--json").stdout)[
        "results"
    ]
    assert [row["data"] for row in rows] == ["many-dino", "support"]


def test_features_of_another_version_are_never_mixed_in(tmp_path, empty_workspace):
    encoder, folder = encoder_named(str(write_tiny_dino(tmp_path / "dino")), 28)
    later = Encoding.in_workspace(empty_workspace, replace(encoder, cache_version=2), folder)
    assert later.identity != Encoding.in_workspace(empty_workspace, encoder, folder).identity
    with pytest.raises(MbtoolError, match="made with version 2"):
        later.encode(np.zeros((2, 28, 28, 3), np.uint8))


def test_taml_is_trained_on_the_layers_of_several_domains(
    tmp_path, support, queries, monkeypatch, float32
):
    encoder = ["--encoder", write_tiny_dino(tmp_path / "dino")]
    domains = [
        write_class_folders(tmp_path / name, dict.fromkeys("abc", 6), first=10 * number)
        for number, name in enumerate(("first", "second", "third"))
    ]
    assert prepare(*domains, *encoder, "--size", 28)["channels"] == 12 * 24
    mbtool(
        "train", "taml", "--name", "mine", "--steps", 3, "--set", "training.validation_episodes=2"
    )
    mc, naive = json.loads(mbtool("eval", "--episodes", 2, "--json").stdout)["results"]
    assert mc["nll"] != naive["nll"]
    mbtool(
        "export",
        "mine",
        *encoder,
        "--support",
        support,
        "--format",
        "savedmodel",
        "--out",
        tmp_path / "exported",
    )
    model, asked = load("mine", encoder=encoder[1]), sorted(queries.glob("*/*"))
    pixels = np.stack([read_input(each, model.embedder.format) for each in asked])
    found = tf.saved_model.load(tmp_path / "exported").classify(pixels)
    expected = [list(each.probabilities.values()) for each in model.adapt(support).predict(asked)]
    np.testing.assert_allclose(found["probabilities"], expected, atol=5e-3)
