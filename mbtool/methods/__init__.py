"""The registry of methods. Their names and presets load without TensorFlow."""

import pkgutil
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from mbtool.episode import EpisodeSettings, InputFormat
from mbtool.errors import unknown_name
from mbtool.settings import presets
from mbtool.settings.recipe import Recipe

if TYPE_CHECKING:
    from mbtool.methods.contract import Method


class Entry(NamedTuple):
    implementation: str  # module:class
    presets: Mapping[str, Recipe]
    samples: bool = False  # whether MC differs from naive


METHODS = {
    "taml": Entry("mbtool.methods.taml:Taml", presets.TAML, samples=True),
    "protonet": Entry("mbtool.methods.protonet:ProtoNet", presets.PROTONET),
    "maml": Entry("mbtool.methods.maml:Maml", presets.MAML),
}


def entry_for(method: str) -> Entry:
    if method not in METHODS:
        raise unknown_name("method", method, METHODS)
    return METHODS[method]


def build_method(
    method: str, recipe: Recipe, inputs: InputFormat, episodes: EpisodeSettings, seed: int
) -> "Method":
    from mbtool.methods.likelihoods import Categorical

    implementation = pkgutil.resolve_name(entry_for(method).implementation)
    return implementation(recipe, inputs, episodes, Categorical(), seed)
