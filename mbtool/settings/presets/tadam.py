"""TADAM's settings and presets."""

from dataclasses import dataclass, replace
from typing import Annotated

from msgspec import Meta

from mbtool.settings.presets.shared import (
    PAPER_ON_PLAIN_CONV4,
    PLAIN_CONV4,
    TUNED_METRIC,
    WARM_START,
    for_classes,
    with_own,
)
from mbtool.settings.sections import NonNegative, OwnSettings


@dataclass(frozen=True)
class TadamSettings(OwnSettings, section="tadam"):
    learns_sharpness = True

    layers: Annotated[int, Meta(ge=1, le=16)] = 3  # of each network that conditions on the task
    penalty: NonNegative = 0.01  # on the squares of those networks' multipliers


# The warm start stands in for the authors' training on all the classes at once, between episodes.
_PAPER = with_own(
    PAPER_ON_PLAIN_CONV4,
    TadamSettings(),
    warm_start=replace(WARM_START, targets="vectors", jitter=0.0),
)
TADAM = for_classes(paper=_PAPER, tuned=with_own(TUNED_METRIC, TadamSettings()))
TADAM["photos"]["paper"] = replace(_PAPER, network=replace(PLAIN_CONV4, backbone="resnet-12"))
for _domain in ("photos", "features"):  # there only the features are conditioned
    TADAM[_domain]["tuned"] = with_own(TADAM[_domain]["tuned"], TadamSettings(layers=1))
