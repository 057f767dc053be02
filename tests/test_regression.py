"""Regression data, its exact predictor, and the commands on it."""

import json
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from scipy import stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct

from mbtool.data.dataset import open_dataset
from mbtool.data.sources import sine_line
from mbtool.data.sources.task_table import read_tasks
from mbtool.episode import Episode, Examples
from mbtool.evaluation.exact_bayes import exact_predictions
from mbtool.nets.regressor import LEAST_RIDGE, OFFSET_GAIN
from tests.tiny import mbtool, tiny_episode, tiny_method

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


def test_the_four_commands_on_sine_line(empty_workspace, monkeypatch):
    monkeypatch.setattr(sine_line, "TASKS", {"train": 20, "val": 4, "test": 10})
    mbtool("prepare", "sine_line")
    store = open_dataset(empty_workspace, "sine_line").store
    x, y = store.read(np.arange(34 * 40))[:, 0, 0].reshape(34, 40, 2).transpose(2, 0, 1)
    truths = [sine_line.truth(task.name, each) for task, each in zip(store.classes, x, strict=True)]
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


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",", "\t"),
        lambda text: text.replace(",", ", ").replace("task", "Task"),
        lambda text: "Measurements,,\n\n" + text.replace("\n", ",,\n") + ",,,\n",
    ],
    ids=["windows", "european", "tabs", "typed", "title and empty cells"],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "tasks.csv").write_bytes(saved(table(2, 3)).encode())
    tasks = read_tasks(tmp_path / "tasks.csv")
    assert list(tasks) == ["t0", "t1"]
    assert [point.values for point in tasks["t1"]] == [[0, 1000], [0.5, 1000.25], [1, 1000.5]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (table().replace("task,x,y", "task,x,z"), "row 1 has no column named 'y'"),
        (table().replace("task,x,y", "name,x,y"), "no column named 'task'"),
        (table().replace("t0,1.0,", "t0,one,"), "row 4, column x: 'one' is not"),
        (table().replace("t0,1.0,1000.0", "t0,1.0"), "row 4, column y: '' is not"),
        (table().replace("t0,1.0,1000.0", "t0,1.0,nan"), "row 4, column y: 'nan' is not"),
        (table().replace("t0,1.0,1000.0", "t0,1.0,1,000"), "row 4 has more cells"),
        (table().replace(",", ";").replace("t0;1.0", "t0;1,0"), "row 2, column x: '0.0' is not"),
        (table() + "lonely,1,2\n", "row 74: task 'lonely' has 1 rows"),
        (table(tasks=3), "has 3 tasks"),
    ],
    ids=lambda value: value if len(value) < 50 else "",
)
def test_a_bad_table_names_its_row(tmp_path, empty_workspace, text, message):
    (tmp_path / "tasks.csv").write_text(text)
    assert message in mbtool("prepare", tmp_path / "tasks.csv", exit_code=1).stderr
    assert not empty_workspace.data_names()


def test_the_ridge_head_is_a_gaussian_process_on_its_gated_features(float64):
    method = tiny_method("maml", "tuned", {"inner.steps": 0}, "points")
    (support, query), learner = tiny_episode(kind="points"), method.learner
    weights = method.variables.read()
    known, asked = (
        learner.embed(weights, learner.encode(weights, each.inputs)).numpy()
        for each in (support, query)
    )
    ridge = LEAST_RIDGE + np.exp(2 * weights["likelihood/log_noise"])
    process = GaussianProcessRegressor(DotProduct(0, "fixed"), alpha=ridge)
    process.fit(known, (support.targets.numpy() - 1) / 2)
    task = learner.begin(weights, support)
    losses = learner.support_losses(weights, task, nll=None) + np.log(2 * np.pi) / 2
    assert -np.sum(losses) == pytest.approx(process.log_marginal_likelihood_value_)

    def curve(offset):
        adapted = task.initial | {"head/offset": tf.constant(offset[:, None] / OFFSET_GAIN)}
        return asked @ learner.finish(adapted, task)["head/kernel"].numpy()[:, 0]

    mean, deviation = process.predict(asked, return_std=True)
    np.testing.assert_allclose(curve(np.zeros(4)), mean)
    np.testing.assert_allclose(
        np.linalg.norm([curve(each) - mean for each in np.eye(4)], axis=0), deviation
    )
