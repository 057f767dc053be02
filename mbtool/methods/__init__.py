"""The registry of methods. Their names and presets load without TensorFlow."""

import pkgutil
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from mbtool.episode import Domain, EpisodeSettings, InputFormat
from mbtool.errors import UsageError, unknown_name
from mbtool.settings import presets
from mbtool.settings.recipe import Recipe

if TYPE_CHECKING:
    from mbtool.methods.contract import Method


class Entry(NamedTuple):
    implementation: str  # module:class
    presets: Mapping[Domain, Mapping[str, Recipe]]
    samples: bool = False  # whether MC differs from naive


METHODS = {
    "taml": Entry("mbtool.methods.taml:Taml", presets.TAML, samples=True),
    "simba": Entry("mbtool.methods.simba:Simba", presets.SIMBA, samples=True),
    "protonet": Entry("mbtool.methods.protonet:ProtoNet", presets.PROTONET),
    "maml": Entry("mbtool.methods.maml:Maml", presets.MAML),
}


def entry_for(method: str) -> Entry:
    if method not in METHODS:
        raise unknown_name("method", method, METHODS)
    return METHODS[method]


def preset_for(method: str, preset: str, domain: Domain) -> Recipe:
    if domain not in entry_for(method).presets:
        able = [name for name, entry in METHODS.items() if domain in entry.presets]
        raise UsageError(f"{method} only classifies.", f"For regression, use {' or '.join(able)}.")
    return METHODS[method].presets[domain][preset]


def build_method(
    method: str, recipe: Recipe, inputs: InputFormat, episodes: EpisodeSettings, seed: int
) -> "Method":
    from mbtool.methods.likelihoods import likelihood_for
    from mbtool.nets.weights import Variables

    implementation, variables = (
        pkgutil.resolve_name(entry_for(method).implementation),
        Variables(seed),
    )
    return implementation(
        recipe, inputs, episodes, likelihood_for(recipe, inputs, variables), variables
    )
