"""Searching a grid of settings."""

import json

import pytest

from mbtool.runs.run import open_run
from tests.tiny import mbtool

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
