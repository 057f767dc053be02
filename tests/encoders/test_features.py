"""From images, through a pretrained encoder, to a run and its answers."""

import json
import shutil

import pytest

from mbtool.runs.run import open_run
from tests.sources import write_class_folders, write_tiny_dino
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
