"""TIM's settings and presets."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from mbtool.settings.presets.transfer import for_transfer
from mbtool.settings.sections import NonNegative, OwnSettings, Positive


@dataclass(frozen=True)
class TimSettings(OwnSettings, section="tim"):
    learns_sharpness = True

    steps: Annotated[int, Meta(ge=0, le=10_000)] = 150  # how often the class means are moved
    sharpness: Positive = 15.0  # the factor on half the squared distances to the class means
    support_weight: Positive = 0.1  # of the support set's cross-entropy
    marginal_weight: NonNegative = 1.0  # of the reward for even shares of the queries
    conditional_weight: NonNegative = 0.1  # of the penalty on unsure answers


TIM = for_transfer(paper=TimSettings(), tuned=TimSettings(steps=30))
