"""Regression data, its exact predictor, and the commands on it."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from mbtool.data.dataset import open_dataset
from mbtool.data.sources import sine_line
from mbtool.episode import Episode, Examples
from mbtool.evaluation.exact_bayes import exact_predictions
from tests.tiny import mbtool

QUICK = [
    *("--steps", 6, "--set", "training.tasks_per_step=2", "--set", "inner.steps=2"),
    *("--set", "training.validation_episodes=3", "--set", "training.validations_per_phase=1"),
]
REGRESSION_KEYS = {"mse", "nll", "calibration_error", "coverage90"}


def table(tasks=8, rows=9):
    lines = [
        f"t{task},{row / 2},{1000 + task * row / 4}" for task in range(tasks) for row in range(rows)
    ]
    return "\n".join(["task,x,y", *lines, ""])


def test_the_exact_predictor_is_calibrated():
    rng = np.random.default_rng(0)

    def episode():
        x = rng.uniform(-5, 5, 20)
        sine = rng.uniform(0.1, 5) * np.sin(x + rng.uniform(0, np.pi))
        y = rng.normal(
            sine if rng.random() < 0.5 else rng.uniform(-3, 3) * x + rng.uniform(-3, 3), 0.3
        )
        return Episode(Examples(x[:2], y[:2]), Examples(x[2:], y[2:]))

    predictions = exact_predictions(episode() for _ in range(400))
    assert stats.kstest(predictions.cdf[:, 0], "uniform").pvalue > 0.01
    assert predictions.scores(15)["coverage90"] == pytest.approx(0.9, abs=0.025)


def test_the_exact_predictor_of_a_clear_line_is_least_squares():
    x, asked = np.linspace(-4, 4, 5), np.array([4.5])
    predictions = exact_predictions([Episode(Examples(x, 2 * x + 1), Examples(asked, 2 * asked))])
    expected = stats.norm(10, 0.3 * np.sqrt(1 + 1 / 5 + 4.5**2 / 40))
    assert predictions.mean[0, 0] == pytest.approx(expected.mean(), abs=1e-3)
    assert predictions.deviation[0, 0] == pytest.approx(expected.std(), abs=1e-3)
    assert predictions.log_density[0, 0] == pytest.approx(expected.logpdf(9), abs=1e-2)


@pytest.mark.slow
def test_the_four_commands_on_sine_line(empty_workspace, monkeypatch):
    monkeypatch.setattr(sine_line, "TASKS", {"train": 20, "val": 4, "test": 10})
    mbtool("prepare", "sine_line")
    store = open_dataset(empty_workspace, "sine_line").store
    x, y = store.read(np.arange(34 * 40))[:, 0, 0].reshape(34, 40, 2).transpose(2, 0, 1)
    functions = sine_line.true_functions()
    truths = [functions[task.name](each) for task, each in zip(store.classes, x, strict=True)]
    assert np.std(y - truths) == pytest.approx(0.3, abs=0.02)

    assert "only classifies" in mbtool("train", "taml", exit_code=2).stderr
    assert "Leave out --ways" in mbtool("train", "simba", "--ways", 5, exit_code=2).stderr
    mbtool("train", "simba", "--shots", "2-7", *QUICK)
    document = json.loads(mbtool("calibrate", "--episodes", 5, "--json").stdout)
    (mc, naive), (exact,) = document["results"], document["references"]
    assert all(
        row.keys() >= REGRESSION_KEYS and "accuracy" not in row for row in (mc, naive, exact)
    )
    assert exact["nll"] < mc["nll"] < mc["pac_bayes_estimate"]
    assert mc["kl"] is None and mc["discriminator_kl"] >= 0
    assert {Path(path).stem for path in document["figures"]} == {"reliability", "tasks"}
    assert "exact-bayes" in mbtool("eval", "--episodes", 5).stdout
    assert "the run takes points" in mbtool("eval", "--ood", "digits", exit_code=2).stderr


def test_a_users_table_trains_in_its_own_units(tmp_path):
    path = tmp_path / "my tasks.csv"
    path.write_text(table())
    described = json.loads(mbtool("prepare", path, "--json").stdout)
    assert (described["name"], described["episodes"]["queries"]) == ("my_tasks", 4)
    assert "already prepared" in mbtool("prepare", path).stderr
    mbtool("train", "maml", *QUICK)
    document = json.loads(mbtool("calibrate", "--episodes", 5, "--json").stdout)
    assert document["results"][0]["mse"] < 100 and not document["references"]
    path.write_text(table(rows=10))
    assert "--force" in mbtool("prepare", path, exit_code=1).stderr
