"""LLAMA's settings and presets, which are otherwise MAML's."""

from dataclasses import dataclass

from mbtool.settings.presets.baselines import MAML
from mbtool.settings.presets.shared import for_classes, with_own
from mbtool.settings.sections import NonNegative, OwnSettings, Positive


@dataclass(frozen=True)
class LlamaSettings(OwnSettings, section="llama"):
    curvature_weight: NonNegative = 1e-6  # at 0, LLAMA is MAML
    damping: Positive = 1e-3  # added to the curvature, so that its determinant is never 0


LLAMA = for_classes(
    paper=with_own(MAML["images"]["paper"], LlamaSettings()),
    tuned=with_own(MAML["images"]["tuned"], LlamaSettings()),
)
