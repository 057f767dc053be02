"""The settings and presets of relation networks."""

from dataclasses import dataclass, replace
from typing import Literal

from mbtool.settings.presets.shared import (
    PAPER_ON_PLAIN_CONV4,
    PLAIN_CONV4,
    TUNED_METRIC,
    for_classes,
    with_own,
)
from mbtool.settings.sections import Block, OwnSettings, Width


@dataclass(frozen=True)
class RelationSettings(OwnSettings, section="relation"):
    learns_head = True

    channels: Width  # of the relation module's two blocks
    hidden: Width  # of its dense layer
    loss: Literal["squares", "nll"]
    from_prototypes: bool = False  # add the scores to those of ProtoNet's head


RELATION = for_classes(
    paper=with_own(
        PAPER_ON_PLAIN_CONV4,
        RelationSettings(channels=64, hidden=8, loss="squares"),
        network=replace(PLAIN_CONV4, blocks=(*PLAIN_CONV4.blocks[:3], Block(64, pool=1))),
    ),
    tuned=with_own(
        TUNED_METRIC, RelationSettings(channels=128, hidden=32, loss="nll", from_prototypes=True)
    ),
)
