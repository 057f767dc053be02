"""The examples in the public docstrings run, and print what they say."""

import doctest
import importlib

import pytest

import mbtool.inference
from tests.sources import write_class_folders
from tests.tiny import SEED, tiny_episode, tiny_method

FOR_USERS = sorted(
    {getattr(mbtool.inference, name).__module__[7:] for name in mbtool.inference.__all__}
)
FOR_PLUG_INS = [
    "episode",
    "methods",
    "methods.base.adaptive",
    "methods.base.contract",
    "methods.base.distortions",
    "nets.classes",
    "nets.learner",
    "nets.randomness",
    "nets.weights",
]


def run_examples(module, **given):
    results = doctest.testmod(importlib.import_module(f"mbtool.{module}"), extraglobs=given)
    assert results.attempted and not results.failed


@pytest.mark.parametrize("module", FOR_USERS)
def test_examples_for_users(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_class_folders(tmp_path / "examples_by_class", {"arc": 8, "hook": 5, "zigzag": 2})
    write_class_folders(tmp_path / "new_images", {"arc": 2, "hook": 2, "zigzag": 2}, first=20)
    classifier = mbtool.inference.load("builtin:characters").adapt("examples_by_class")
    run_examples(module, load=mbtool.inference.load, classifier=classifier)


@pytest.mark.parametrize("module", FOR_PLUG_INS)
def test_examples_for_plug_ins(module):
    method, episode = tiny_method("maml", "tuned"), tiny_episode()
    weights, posterior = method.variables.read(), method.adapt(episode.support, SEED, 0)
    task = method.learner.begin(weights, episode.support)
    run_examples(
        module,
        method=method,
        episode=episode,
        seed=SEED,
        weights=weights,
        task=task,
        posterior=posterior,
    )


@pytest.mark.parametrize("name", mbtool.inference.__all__)
def test_every_public_name_has_an_example(name):
    assert ">>>" in getattr(mbtool.inference, name).__doc__
