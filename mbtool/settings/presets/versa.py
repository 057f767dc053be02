"""Versa's settings and presets."""

from dataclasses import dataclass, replace

from mbtool.settings.presets.shared import PAPER_ON_PLAIN_CONV4, TUNED_METRIC, for_classes, with_own
from mbtool.settings.sections import Layers, OwnSettings, Samples


@dataclass(frozen=True)
class VersaSettings(OwnSettings, section="versa"):
    learns_head = True

    hidden: Layers  # of the networks that give each class's weights
    samples: Samples  # in the training loss
    from_prototypes: bool = False  # add the weights to those of ProtoNet's head
    first_log_deviation: float = -3.0  # of the weights, at the start of training
    starts_as_identity: bool = False  # a class's weights start as its mean features


VERSA = for_classes(
    paper=with_own(
        PAPER_ON_PLAIN_CONV4,
        VersaSettings(hidden=(256, 256), samples=10, starts_as_identity=True),
        training=replace(PAPER_ON_PLAIN_CONV4.training, validation_samples=10),
    ),
    tuned=with_own(
        TUNED_METRIC,
        # The cosine head's sharpness multiplies the samples' noise too.
        VersaSettings((32,), samples=10, from_prototypes=True, first_log_deviation=-5.0),
        training=replace(TUNED_METRIC.training, validation_samples=10),
    ),
)
