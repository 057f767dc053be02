import json
import signal
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf

from mbtool.methods import preset_for
from mbtool.runs.run import History, Validation, open_run
from mbtool.settings.overrides import override
from mbtool.training.step import Pace, PhaseStep
from tests.tiny import (
    PLAIN_TASKS,
    PROTONET,
    QUICK_TRAINING,
    SEED,
    mbtool,
    signal_after,
    stored_arrays,
    tiny_episode,
    tiny_method,
)


@pytest.mark.slow
def test_a_resumed_run_ends_like_an_unbroken_one(workspace, monkeypatch):
    command = ["train", "taml", *QUICK_TRAINING, "--steps", 12, "--set", "warm_start.share=0.5"]
    command += ["--set", "inner.steps=1"]
    mbtool(*command, "--name", "unbroken")
    open_run(workspace, "unbroken").warm_start_checkpoint.unlink()  # or it would be borrowed
    for step, number in [(3, signal.SIGINT), (7, signal.SIGTERM)]:  # once in each phase
        with monkeypatch.context() as patch:
            signal_after(patch, step, number)
            mbtool(*command, "--name", "broken", "--resume", exit_code=128 + number)
        assert open_run(workspace, "broken").history().step == step + 1
    mbtool(*command, "--name", "broken", "--resume")
    for checkpoint in ("latest.h5", "best.h5"):
        np.testing.assert_equal(
            stored_arrays(workspace.run_folder("broken") / checkpoint),
            stored_arrays(workspace.run_folder("unbroken") / checkpoint),
        )


def test_an_existing_run_is_never_overwritten_unasked(workspace):
    command = [*PROTONET, "--name", "mine", "--steps", 2]
    mbtool(*command)
    weights = workspace.run_folder("mine") / "latest.h5"
    before = weights.read_bytes()
    assert "--resume" in mbtool(*command, exit_code=1).stderr
    assert "already finished" in mbtool(*command, "--resume").stderr
    assert mbtool(*PROTONET, "--steps", 2, "--resume").stdout == "mine\n"
    assert "seed was 0, not 1" in mbtool(*command, "--resume", "--seed", 1, exit_code=1).stderr
    assert weights.read_bytes() == before
    mbtool(*command, "--force", "--seed", 1)
    assert open_run(workspace, "mine").settings.seed == 1


def test_time_is_turned_into_steps_once(workspace):
    command = [*PROTONET, "--name", "timed", "--time", "1s", "--resume"]
    mbtool(*command)
    run = open_run(workspace, "timed")
    assert run.history().step == run.settings.recipe.training.steps < 5000
    assert "already finished" in mbtool(*command).stderr


@pytest.mark.parametrize(
    ("seconds_per_call", "excess", "steps"),
    [(0.125, 0, 44), (0.04, 0.01, 132), (0.125, 0.125, 20), (5.5, 0, 1)],
)
def test_the_time_holds_planning_and_validation_too(
    workspace, monkeypatch, seconds_per_call, excess, steps
):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)

    def timed(*_):
        clock.now += 1
        return Pace(seconds_per_call, excess)

    for module in ("budget", "launch"):
        monkeypatch.setattr(f"mbtool.training.{module}.time", clock)
    monkeypatch.setattr("mbtool.training.budget._timed", timed)
    # Timing two phases and validation takes 3 s. Then 12 episodes are validated: 3, four times.
    # The excess falls on the first 3 answers, and on the first 60 steps of each phase.
    said = mbtool(*PROTONET, "--name", "timed", "--time", "10s").stderr
    run = open_run(workspace, "timed")
    assert run.settings.recipe.training.steps == steps and run.history().seconds > 3
    assert ("--time is too short" in said) == (steps == 1)


def test_a_timed_run_ends_like_one_of_as_many_steps(workspace, monkeypatch):
    monkeypatch.setattr("mbtool.training.budget.FEWEST_CALLS", 3)
    timed = mbtool(*PROTONET, "--time", "1s", "--set", "warm_start.steps=3").stdout.strip()
    run = open_run(workspace, timed)
    run.warm_start_checkpoint.unlink()  # or it would be borrowed
    budget = ["--steps", run.history().step, "--set", "warm_start.steps=3"]
    counted = open_run(workspace, mbtool(*PROTONET, *budget).stdout.strip())
    np.testing.assert_equal(*(stored_arrays(each.latest_checkpoint) for each in (run, counted)))


def test_a_damaged_neighbour_does_not_stop_a_run_from_resuming(workspace):
    command = [*PROTONET, "--steps", 2, "--resume"]
    name = mbtool(*command).stdout
    workspace.run_folder("broken").mkdir()
    (workspace.run_folder("broken") / "run.json").write_text("{")
    again = mbtool(*command)
    assert again.stdout == name and "Passing over the run 'broken'" in again.stderr


def test_the_command_that_started_a_run_under_an_earlier_preset_resumes_it(workspace, monkeypatch):
    command = ["train", "maml", "--preset", "paper", *QUICK_TRAINING, "--steps", 4, "--resume"]
    command += ["--set", "inner.steps=1"]
    earlier = override(preset_for("maml", "paper", "images"), {"inner.step_size": 0.05})
    with monkeypatch.context() as patch:
        patch.setattr("mbtool.training.launch.preset_for", lambda *_: earlier)
        signal_after(patch, 1, signal.SIGINT)
        mbtool(*command, exit_code=130)
    assert "Resuming at step 2" in mbtool(*command).stderr
    run = open_run(workspace, "maml-1")
    assert run.finished and run.settings.recipe.inner.step_size == 0.05
    assert run.history().validations[-1].training["gradient_norm"] > 0
    refused = mbtool(*command, "--name", "maml-1", "--seed", 1, exit_code=1).stderr
    assert "other settings: seed was 0, not 1." in refused


def test_a_run_with_more_settings_is_resumed_only_by_its_name(workspace):
    command = [*PROTONET, "--steps", 2, "--resume"]
    assert mbtool(*command, "--set", "network.shrinkage=2").stdout == "protonet-1\n"
    assert "already finished" in mbtool(*command, "--name", "protonet-1").stderr
    changed = [*command, "--set", "network.shrinkage=3", "--name", "protonet-1"]
    assert "network.shrinkage was 2.0, not 3.0" in mbtool(*changed, exit_code=1).stderr
    assert mbtool(*command).stdout == "protonet-2\n"


def test_runs_that_overlapped_need_a_name(workspace):
    with workspace.training("first"):
        workspace.remember_run("first")
        assert "Another command" in mbtool(*PROTONET, "--name", "first", exit_code=1).stderr
        printed = json.loads(mbtool(*PROTONET, "--steps", 1, "--json").stdout)
    assert printed == {"run": "protonet-1", "path": str(workspace.run_folder("protonet-1"))}
    workspace.run_folder("first").symlink_to(workspace.run_folder("protonet-1"))
    assert "trained at the same time" in mbtool("eval", exit_code=2).stderr


def test_a_non_finite_loss_never_reaches_the_weights():
    method, query = tiny_method("maml", "paper"), tiny_episode().query
    step = PhaseStep(method, method.phases()[0])
    variables = [*method.variables.by_name.values(), *step.state.values()]
    before = [variable.numpy() for variable in variables]
    spoiled = tiny_episode()._replace(query=query._replace(inputs=query.inputs * np.inf))
    assert not step.run(spoiled, SEED, 0.5)[1]
    np.testing.assert_equal([variable.numpy() for variable in variables], before)


@pytest.mark.slow
def test_a_run_that_keeps_diverging_says_what_to_lower(workspace):
    changes = ["--set", "inner.step_size=1e38", "--set", "training.validations_per_phase=1"]
    command = ["train", "maml", "--preset", "paper", *QUICK_TRAINING, *changes, "--steps", 30]
    assert "lower learning_rate or inner.step_size" in mbtool(*command, exit_code=1).stderr


def test_frozen_blocks_stay_as_the_warm_start_left_them():
    method = tiny_method("maml", "tuned", {"training.frozen_blocks": 1})
    before = {name: value.numpy() for name, value in method.variables.read().items()}
    PhaseStep(method, method.phases()[-1]).run(tiny_episode(), SEED, 0.5)
    after = method.variables.read()
    assert tf.reduce_all(after["net/block0/kernel"] == before["net/block0/kernel"])
    assert tf.reduce_any(after["net/block1/kernel"] != before["net/block1/kernel"])


def test_the_best_checkpoint_is_the_lowest_nll_of_the_latest_phase():
    scores = [
        ("warm-start", 0.1),
        ("meta-training", 0.4),
        ("meta-training", 0.2),
        ("meta-training", 0.3),
    ]
    validations = [
        Validation(step, phase, 0, {}, 0.9, nll) for step, (phase, nll) in enumerate(scores)
    ]
    assert History(validations=validations).best.step == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["tamll"], "Did you mean 'taml'"),
        (["taml", "--shots", "15-1"], "Write 1-15"),
        (["taml", "--shots", "1-16"], "Class 'Greek/character01/rot000' of 'omniglot' has 20"),
        (["taml", "--ways", 13], "val split of 'omniglot' has 12 classes"),
        (["taml", "--data", "mnist"], "'mnist' has no train split"),
        (["taml", "--data", "omniglott"], "Did you mean 'omniglot'"),
        (["taml", "--name", "../outside"], "cannot name a run"),
        (["taml", "--steps", 5, "--time", "1m"], "Give one of them"),
        (["taml", "--resume", "--force"], "Give one of them"),
        (["protonet", "--set", "network.head=linear"], "no inner loop"),
    ],
)
def test_bad_usage_leaves_no_run(workspace, arguments, message):
    assert message in mbtool("train", *arguments, exit_code=2).stderr
    assert not (workspace.root / "runs").exists()


def test_train_before_prepare_says_so():
    assert "mbtool prepare omniglot" in mbtool("train", "taml", exit_code=1).stderr


@pytest.mark.slow
def test_a_borrowed_warm_start_changes_nothing_but_the_time(workspace):
    def train(method, name, *flags):
        budget = ["--steps", 6, "--set", "warm_start.share=0.5", *PLAIN_TASKS]
        return mbtool("train", method, *QUICK_TRAINING, *budget, "--name", name, *flags).stderr

    assert "Taking" not in train("maml", "alone", "--set", "inner.steps=1")
    assert "Taking" not in train("protonet", "other", "--seed", 1)
    weights = stored_arrays(workspace.run_folder("alone") / "latest.h5")
    assert "warm start of 'alone'" in train("protonet", "second", "--shots", 2)
    assert "warm start of 'second'" in train("maml", "alone", "--set", "inner.steps=1", "--force")
    borrowed = stored_arrays(workspace.run_folder("alone") / "latest.h5")
    for name in weights:
        if not name.startswith("optimisers/warm-start"):
            np.testing.assert_array_equal(borrowed[name], weights[name], name)
