"""SNAIL's settings and presets."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from mbtool.settings.presets.shared import PAPER_ON_PLAIN_CONV4, TUNED_METRIC, for_classes, with_own
from mbtool.settings.sections import OwnSettings, Width


@dataclass(frozen=True)
class SnailSettings(OwnSettings, section="snail"):
    learns_sharpness = True

    filters: Width = 128  # the features that each causal convolution adds
    keys: Annotated[int, Meta(ge=16, le=4096)] = 512  # their length in the last attention block
    starts_as_matching: bool = False  # the last block starts as a matching network


SNAIL = for_classes(
    paper=with_own(PAPER_ON_PLAIN_CONV4, SnailSettings()),
    tuned=with_own(TUNED_METRIC, SnailSettings(filters=8, keys=64, starts_as_matching=True)),
    head_rate=1e-3,
)
