"""The manual is up to date, and the links into it lead somewhere."""

import re
import runpy

import click
import pytest
from markdown.extensions.toc import slugify

from mbtool import inference
from mbtool.cli import main
from mbtool.methods import METHODS
from mbtool.settings.overrides import flatten
from tests import ROOT


def test_the_command_reference_is_up_to_date():
    reference = runpy.run_path(ROOT / "scripts/command_reference.py")["reference"]
    assert reference() == (ROOT / "docs/commands.md").read_text()


def test_the_command_reference_explains_every_option_of_every_command():
    script = runpy.run_path(ROOT / "scripts/command_reference.py")
    parts = (each.split("\n", 1) for each in script["reference"]().split("\n## ")[1:])
    sections = {title: "".join(text.split()) for title, text in parts}
    root = click.Context(main, info_name="mbtool", **main.context_settings)
    for context in script["commands_under"](root):
        own = sections[context.command_path.removeprefix("mbtool ")]
        for option in script["options_of"](context):
            shared = sections["Shared options"] if f"`{script['flag_of'](option)}`" in own else ""
            assert "".join("".join(option).split()) in own + shared + sections["General options"]


def test_the_python_reference_lists_every_public_name():
    listed = re.findall(r"::: mbtool\.inference\.(\w+)", (ROOT / "docs/python-api.md").read_text())
    assert sorted(listed) == sorted(inference.__all__)


@pytest.mark.parametrize("name", ["README.md", "CHANGELOG.md", "benchmarks/README.md"])
def test_links_outside_the_built_site_lead_somewhere(name):
    page = ROOT / name
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(), re.MULTILINE)
            assert anchor in [slugify(each, "-") for each in headings]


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
