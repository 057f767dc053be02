"""Scripts for a release keep working. tests/stored/interface-N.json lists what it offered."""

import json

import pytest

from mbtool.cli import main
from mbtool.experiments.definitions import experiment_names
from tests import ROOT

RELEASED = json.loads((ROOT / "tests/stored/interface-1.json").read_text())


@pytest.mark.parametrize(("command", "flags"), RELEASED["flags"].items())
def test_every_flag_stays(command, flags):
    options = main.commands[command].params
    assert set(flags.split()) <= {flag for o in options for flag in o.opts + o.secondary_opts}


def test_every_experiment_stays():
    assert set(RELEASED["experiments"].split()) <= set(experiment_names())
