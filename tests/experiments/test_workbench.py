"""Watching a run, searching a grid, and changing the steps at test time."""

import json
from collections import defaultdict

import pytest
import tensorflow as tf

from mbtool.runs.run import open_run
from tests.tiny import PLAIN_TASKS, QUICK_TRAINING, mbtool

GRID = """
title = "A search"
time = "1h"
data = "omniglot"
episodes = 4
columns = [{label = "Omniglot"}]
rows = [{label = "ProtoNet", method = "protonet"}]
set.network.blocks = [{channels = 4, stride = 2}]
set.warm_start.share = 0
set.training = {validation_episodes = 1, validations_per_phase = 1, shifted_tasks = false}
scores = ["nll"]
grid.network.shrinkage = [0.01, 100]
grid.network.centre = ["task"]
"""


def printed(*arguments):
    return json.loads(mbtool(*arguments, "--json").stdout)


def test_tensorboard_gets_every_step_and_eval_takes_other_inner_steps(workspace):
    inner = ["--set", "inner.steps=1", "--set", "inner.step_size=3"]
    mbtool("train", "maml", *QUICK_TRAINING, *PLAIN_TASKS, *inner, "--steps", 10, "--tensorboard")
    run, logged = open_run(workspace, "maml-1"), defaultdict(dict)
    for record in tf.data.TFRecordDataset(list(map(str, run.folder.glob("tensorboard/*")))):
        event = tf.compat.v1.Event.FromString(record.numpy())
        for value in event.summary.value:
            logged[value.tag][event.step] = value.simple_value
    assert [*logged["warm-start/loss"], *logged["meta-training/gradient_norm"]] == [*range(1, 11)]
    assert logged["meta-training/learning_rate"][9] == pytest.approx(1e-3 * (2 / 3) / 0.7)
    validations = {each.step: each.nll for each in run.history().validations}
    assert logged["validation/nll"] == pytest.approx(validations)

    own, one, three = (
        printed("eval", "--episodes", 2, *steps)["results"][0]
        for steps in ([], ["--inner-steps", 1], ["--inner-steps", 3])
    )
    assert own["nll"] == one["nll"] != three["nll"] and three["inner_steps"] == 3


def test_a_grid_is_run_on_validation_data_and_its_best_is_named(workspace, tmp_path):
    (path := tmp_path / "grid.toml").write_text(GRID)
    table = printed("reproduce", path, "--steps", 1)
    assert table["split"] == "val" and len(table["cells"]) == 2
    (best,) = table["best"]
    assert best["value"] == min(cell["nll"] for cell in table["cells"])
    network = open_run(workspace, best["runs"][0]).settings.recipe.network
    assert best["settings"] == {"network.shrinkage": network.shrinkage, "network.centre": "task"}
    assert best["assignments"] in mbtool("reproduce", path, "--steps", 1).stdout
    refused = mbtool("eval", best["runs"][0], "--inner-steps", 2, exit_code=2)
    assert "takes no inner steps" in refused.stderr


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (("", ""), ["--split", "test"], "validation data"),
        (("network.centre", "network.center"), [], "Did you mean 'network.centre'"),
        (("network.centre", "training.steps"), [], "The budget sets"),
        (('["task"]', "2"), [], "no list of values"),
        (('["task"]', str([*range(600)])), [], "1,200 combinations"),
        (("[0.01, 100]", "[1, -1]"), [], "network.shrinkage"),
        (('"Omniglot"}', '"MNIST", ood = "mnist"}'), [], "only test classes"),
        (("scores =", 'set.network.backbone = "a.b:c"\nscores ='), [], "--allow-code"),
    ],
)
def test_a_bad_grid_is_refused_before_any_training(workspace, tmp_path, change, options, cause):
    (path := tmp_path / "grid.toml").write_text(GRID.replace(*change))
    assert cause in mbtool("reproduce", path, *options, exit_code=2).stderr
    assert not workspace.run_names()
