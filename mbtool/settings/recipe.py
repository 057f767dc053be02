"""The public dataclasses of a recipe. Code outside `settings` takes them from here."""

from mbtool.settings.presets.bmaml import BmamlSettings
from mbtool.settings.presets.gaussian import GaussianWeights
from mbtool.settings.presets.leo import LeoSettings
from mbtool.settings.presets.relation import RelationSettings
from mbtool.settings.presets.simba import SimbaSettings
from mbtool.settings.presets.taml import LayerSettings, TamlSettings
from mbtool.settings.presets.versa import VersaSettings
from mbtool.settings.sections import (
    EVERY_BLOCK,
    Block,
    InnerLoop,
    Network,
    Optimiser,
    Recipe,
    Regressor,
    Training,
    WarmStart,
    steps_by,
)

__all__ = [
    "EVERY_BLOCK",
    "Block",
    "BmamlSettings",
    "GaussianWeights",
    "InnerLoop",
    "LayerSettings",
    "LeoSettings",
    "Network",
    "Optimiser",
    "Recipe",
    "Regressor",
    "RelationSettings",
    "SimbaSettings",
    "TamlSettings",
    "Training",
    "VersaSettings",
    "WarmStart",
    "steps_by",
]
