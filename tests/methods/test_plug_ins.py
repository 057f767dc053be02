"""Methods from other packages, and all that release 1 offered to them."""

import importlib
import inspect

import numpy as np
import pytest

from mbtool.episode import Episode, Examples, InputFormat
from mbtool.errors import MbtoolError
from mbtool.evaluation.predictor import Predictor
from mbtool.methods import build_method, entry_for, method_names, preset_for
from mbtool.methods.baselines.reptile import Reptile
from mbtool.runs.checkpoints import trained_method
from mbtool.runs.run import open_run
from mbtool.training.step import PhaseStep
from tests import ROOT
from tests.methods.plug_in_with_settings import MySettings
from tests.tiny import (
    EPISODES,
    PLAIN_TASKS,
    QUICK_TRAINING,
    SEED,
    mbtool,
    tiny_episode,
    tiny_method,
)

RELEASED_NAMES = {
    "methods.abml": "Abml",
    "methods.adaptive": "AdaptiveMethod as_posterior predictive_nll",
    "methods.balancing": "Balance InferenceNetwork Latents",
    "methods.contract": "Group Losses Method Phase Posterior",
    "methods.distortions": "jitter joined shift_features shift_task",
    "methods.gaussians": "Gaussians",
    "methods.implicit": "Generator",
    "methods.inner_loop": "Loss Nest descend",
    "methods.likelihoods": "Categorical Gaussian Likelihood",
    "methods.maml": "Maml",
    "methods.meta_sgd": "MetaSgd",
    "methods.mt_net": "MtNet",
    "methods.platipus": "Platipus",
    "methods.protonet": "ProtoNet",
    "methods.reptile": "Reptile",
    "methods.simba": "Simba complexity",
    "methods.taml": "Taml draw",
    "methods.task_temperature": "TaskTemperature",
    "methods.tracing": "episode_spec seed_for",
    "methods.warm_start": "warm_start_phase",
    "nets.convnet": "ConvNet",
    "nets.learner": "Learner Task",
    "nets.samples": "for_each_sample",
    "nets.weights": "Variables Weights dense",
    "settings.presets": "ABML MAML META_SGD MT_NET PLATIPUS PROTONET REPTILE SIMBA TAML",
    "settings.recipe": "Balancing Implicit InnerLoop Network Recipe Training",
}


@pytest.fixture
def installed(tmp_path, monkeypatch):
    module = "tests.methods.released_plug_in"
    (tmp_path / "extra-1.dist-info").mkdir()
    (tmp_path / "extra-1.dist-info/METADATA").write_text("Name: extra\nVersion: 1\n")
    (tmp_path / "extra-1.dist-info/entry_points.txt").write_text(
        f"[mbtool.methods]\nmine = {module}:MINE\nborrowed = {module}:REPTILE\n"
        f"broken = {module}:MISSING\nmaml = {module}:MINE\n"
        "a-typed = tests.methods.plug_in_with_settings:MINE\n"
    )
    monkeypatch.syspath_prepend(tmp_path)


def test_another_package_adds_a_method(installed):
    assert method_names()[-3:] == ["borrowed", "broken", "mine"]
    assert isinstance(tiny_method("borrowed", "paper"), Reptile)
    assert entry_for("maml").implementation.endswith(":Maml")
    with pytest.raises(MbtoolError, match="'broken' failed to load"):
        entry_for("broken")


@pytest.mark.parametrize("kind", ["images", "points", "features"])
def test_a_plug_in_of_release_1_trains_and_answers(kind, installed, unoptimised):
    if kind == "features":
        inputs = InputFormat(1, 64, drawings=False, kind="features")
        method = build_method("mine", preset_for("mine", "tuned", kind), inputs, EPISODES, seed=0)
        episode = Episode(*(Examples(np.reshape(x, (-1, 64)), y) for x, y in tiny_episode()))
    else:
        method = tiny_method("mine", "tuned", {"training.shifted_tasks": False}, kind)
        episode = tiny_episode(kind=kind)
    step = PhaseStep(method, method.phases()[-1])
    losses = [step.run(episode, SEED, 0.1)[0]["loss"] for _ in range(20)]
    assert losses[-1] < losses[0]
    assert np.isfinite(Predictor(method, samples=2)([episode], seed=0).per_episode()["nll"])


@pytest.mark.parametrize(("module", "names"), RELEASED_NAMES.items())
def test_the_imports_of_release_1_still_work(module, names):
    assert set(names.split()) <= set(dir(importlib.import_module(f"mbtool.{module}")))


def test_a_plug_in_has_typed_settings_that_its_run_keeps(installed, workspace):
    train = ["train", "a-typed", *QUICK_TRAINING, *PLAIN_TASKS, "--steps", 2, "--name", "typed"]
    for wrong, cause in {"pull=-1": ">= 0", "pull=a": "float", "pul=1": "Did you"}.items():
        assert cause in mbtool(*train, "--set", f"plug_in.{wrong}", exit_code=2).stderr
    mbtool(*train, "--set", "plug_in.pull=2")
    assert trained_method(open_run(workspace, "typed")).own_settings == MySettings(pull=2.0)
    assert "plug_in.pull was 2" in mbtool(*train, "--resume", exit_code=1).stderr


def test_the_guide_shows_reptile_as_it_is():
    assert inspect.getsource(Reptile) in (ROOT / "docs/adding-a-method.md").read_text()
