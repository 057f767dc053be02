"""The generated parts of the manual are up to date."""

import re
import runpy

import click
import pytest

from mbtool.cli import main
from mbtool.methods import METHODS
from mbtool.settings.overrides import flatten
from tests import ROOT


def test_the_command_reference_is_up_to_date():
    reference = runpy.run_path(ROOT / "scripts/command_reference.py")["reference"]
    assert reference() == (ROOT / "docs/commands.md").read_text()


def test_the_tables_of_results_are_those_of_the_result_files():
    script = runpy.run_path(ROOT / "scripts/results_tables.py")
    for page in script["PAGES"]:
        assert script["filled_page"](page) == page.read_text()


def test_the_manual_names_every_setting():
    page = (ROOT / "docs/settings.md").read_text()
    pairs = [pair for entry in METHODS.values() for pair in entry.presets.values()]
    keys = {key for pair in pairs for each in pair.values() for key in flatten(each)}
    # An optimiser's keys are explained once, for all optimisers.
    names = {name for key in keys for name in re.split(r"(?<=optimiser)\.", key)}
    assert not [name for name in names if f"`{name}`" not in page]


@pytest.mark.parametrize("command", main.commands.values(), ids=main.commands)
def test_every_option_is_explained(command):
    options = [each for each in command.params if isinstance(each, click.Option)]
    assert not [each.name for each in options if not (each.help or "").partition("[")[0]]
