"""LGM-Net's settings and presets."""

from dataclasses import dataclass, replace

from mbtool.settings.presets.shared import PAPER_ON_PLAIN_CONV4, TUNED_METRIC, for_classes, with_own
from mbtool.settings.sections import OwnSettings, Width


@dataclass(frozen=True)
class LgmNetSettings(OwnSettings, section="lgm_net"):
    learns_sharpness = True

    latents: Width = 32  # the length of the task's code
    hidden: Width = 64  # of that code's encoder, and of the generated layers
    residual: bool = False  # add the generated layers' output to the features


LGM_NET = for_classes(
    paper=with_own(PAPER_ON_PLAIN_CONV4, LgmNetSettings()),
    tuned=with_own(
        TUNED_METRIC,
        LgmNetSettings(latents=8, hidden=32, residual=True),
        training=replace(TUNED_METRIC.training, validation_samples=4),
    ),
    head_rate=3e-4,
)
