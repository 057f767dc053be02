"""Scripts for a release keep working. tests/stored/interface-N.json lists what it offered."""

import dataclasses
import functools
import inspect
import json
import operator

import click
import pytest

from mbtool import inference
from mbtool.cli import main
from mbtool.experiments.definitions import experiment_names
from tests import ROOT

RELEASES = {
    path.stem: json.loads(path.read_text())
    for path in sorted(ROOT.glob("tests/stored/interface-*.json"))
}


def released(part):
    """Each entry of that part, in each release that has it, as the arguments `name, promised`."""
    entries = [
        pytest.param(name, promised, id=f"{release}: {name}")
        for release, interface in RELEASES.items()
        for name, promised in interface.get(part, {}).items()
    ]
    assert entries
    return pytest.mark.parametrize(("name", "promised"), entries)


def parameters_of(name):
    return functools.reduce(lambda group, word: group.commands[word], name.split(), main).params


def options_of(name):
    options = (each for each in parameters_of(name) if isinstance(each, click.Option))
    return {flag: each for each in options for flag in each.opts + each.secondary_opts}


@released("flags")
def test_every_flag_stays_and_no_new_one_is_required(name, promised):
    options = options_of(name)
    assert {flag for flag in options if options[flag].required} <= {*promised.split()} <= {*options}


@released("arguments")
def test_every_command_takes_the_same_arguments(name, promised):
    arguments = (each for each in parameters_of(name) if isinstance(each, click.Argument))
    forms = (("ARG..." if each.nargs == -1 else "ARG", each.required) for each in arguments)
    now = [form if required else f"[{form}]" for form, required in forms]
    # A command may come to take several of an argument of which it took one.
    assert now in (promised.split(), promised.replace("ARG ", "ARG... ", 1).split())


@released("choices")
def test_every_choice_stays(name, promised):
    for flag, choices in promised.items():
        assert {*choices.split()} <= {*options_of(name)[flag].type.choices}


@released("defaults")
def test_every_default_stays(name, promised):
    assert {flag: options_of(name)[flag].default for flag in promised} == promised


@pytest.mark.parametrize("release", RELEASES)
def test_every_experiment_and_public_name_stays(release):
    assert {*RELEASES[release]["experiments"].split()} <= {*experiment_names()}
    assert {*RELEASES[release].get("names", "").split()} <= {*inference.__all__}


@released("parameters")
def test_every_call_means_what_it_meant(name, promised):
    """The parameters keep their names, order and defaults, and a new one is optional."""
    signature = inspect.signature(operator.attrgetter(name)(inference))
    parameters = {
        "*, " * (each.kind is each.KEYWORD_ONLY) + str(each.replace(annotation=each.empty)): each
        for each in signature.parameters.values()
        if each.name != "self"
    }
    positional = [each for each in promised if not each.startswith("*, ")]
    assert list(parameters)[: len(positional)] == positional
    assert {*promised} <= {*parameters}
    assert all(
        parameters[new].default is not signature.empty for new in parameters.keys() - promised
    )


@released("attributes")
def test_every_attribute_stays(name, promised):
    kind = getattr(inference, name)
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    assert {*promised.split()} <= {*dir(kind), *(each.name for each in fields)}
