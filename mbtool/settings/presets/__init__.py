"""Each method's two recipes: its paper's, and the best that we know for a laptop.

There is a pair for each kind of data that the method can learn from.
"""

from mbtool.settings.presets.baselines import MAML, PROTONET
from mbtool.settings.presets.simba import SIMBA
from mbtool.settings.presets.taml import TAML

__all__ = ["MAML", "PROTONET", "SIMBA", "TAML"]
