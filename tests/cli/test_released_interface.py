"""Scripts for a release keep working. tests/stored/interface-N.json lists what it offered."""

import json

import pytest

from mbtool.cli import main
from mbtool.experiments.definitions import experiment_names
from mbtool.methods import preset_for
from mbtool.settings.overrides import flatten, override
from tests import ROOT

RELEASED = json.loads((ROOT / "tests/stored/interface-1.json").read_text())


@pytest.mark.parametrize(("command", "flags"), RELEASED["flags"].items())
def test_every_flag_stays(command, flags):
    options = main.commands[command].params
    assert set(flags.split()) <= {flag for o in options for flag in o.opts + o.secondary_opts}


def test_every_experiment_stays():
    assert set(RELEASED["experiments"].split()) <= set(experiment_names())


@pytest.mark.parametrize(
    ("domain", "old", "new", "value"),
    [("images", "turns", "rotations", 3), ("photos", "emphasis", "class_subspace_gain", 0.25)],
)
def test_a_renamed_setting_answers_to_both_names(domain, old, new, value):
    preset = preset_for("taml", "tuned", domain)
    for name in (old, new):
        for changes in ({f"network.{name}": value}, flatten({"network": {name: value}})):
            assert getattr(override(preset, changes).network, old) == value
