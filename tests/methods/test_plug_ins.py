"""Methods from other packages."""

import inspect
import json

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
from tests.methods.learning import assert_learns
from tests.methods.plug_in_with_settings import MySettings
from tests.tiny import (
    EPISODES,
    PLAIN_TASKS,
    QUICK_TRAINING,
    mbtool,
    tiny_episode,
    tiny_method,
)


@pytest.fixture
def installed(tmp_path, monkeypatch):
    module = "tests.methods.plug_in"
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
def test_a_plug_in_trains_and_answers(kind, installed, unoptimised):
    if kind == "features":
        inputs = InputFormat(1, 64, drawings=False, kind="features")
        method = build_method("mine", preset_for("mine", "tuned", kind), inputs, EPISODES, seed=0)
        episode = Episode(*(Examples(np.reshape(x, (-1, 64)), y) for x, y in tiny_episode()))
    else:
        method = tiny_method("mine", "tuned", {"training.shifted_tasks": False}, kind)
        episode = tiny_episode(kind=kind)
    step = PhaseStep(method, method.phases()[-1])
    assert_learns([step], episode)
    assert np.isfinite(Predictor(method, samples=2)([episode], seed=0).per_episode()["nll"])


def test_a_plug_in_has_typed_settings_that_its_run_keeps(installed, workspace):
    train = ["train", "a-typed", *QUICK_TRAINING, *PLAIN_TASKS, "--steps", 2, "--name", "typed"]
    for wrong, cause in {"pull=-1": ">= 0", "pull=a": "float", "pul=1": "Did you"}.items():
        assert cause in mbtool(*train, "--set", f"plug_in.{wrong}", exit_code=2).stderr
    mbtool(*train, "--set", "plug_in.pull=2")
    assert trained_method(open_run(workspace, "typed")).own_settings == MySettings(pull=2.0)
    stored = json.loads((workspace.run_folder("typed") / "run.json").read_text())
    kept = stored["settings"]["recipe"]["own"]["plug_in"]
    assert kept == {"pull": 2, "widths": [2, 3], "limit": None}
    mbtool(*train, "--resume", "--set", "plug_in.widths=[2, 3]")
    other = ["--resume", "--set", "plug_in.pull=3"]
    assert "plug_in.pull was 2" in mbtool(*train, *other, exit_code=1).stderr


def test_a_plug_ins_setting_may_start_as_none(installed):
    assert tiny_method("a-typed", "tuned", {"plug_in.limit": 2}).own_settings.limit == 2


def test_the_guide_shows_reptile_as_it_is():
    assert inspect.getsource(Reptile) in (ROOT / "docs/adding-a-method.md").read_text()
