"""Each method's two recipes: its paper's, and the best that we know for a laptop.

There is a pair for each kind of data that the method can learn from.
"""

from mbtool.settings.presets.baselines import (
    ABML,
    MAML,
    META_SGD,
    MT_NET,
    PLATIPUS,
    PROTONET,
    REPTILE,
)
from mbtool.settings.presets.rivals import BMAML, LEO, MATCHING, RELATION, VERSA
from mbtool.settings.presets.simba import SIMBA
from mbtool.settings.presets.taml import TAML

__all__ = [
    "ABML",
    "BMAML",
    "LEO",
    "MAML",
    "MATCHING",
    "META_SGD",
    "MT_NET",
    "PLATIPUS",
    "PROTONET",
    "RELATION",
    "REPTILE",
    "SIMBA",
    "TAML",
    "VERSA",
]
