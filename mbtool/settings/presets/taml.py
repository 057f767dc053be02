"""Bayesian TAML."""

from dataclasses import replace

from mbtool.settings.presets.shared import (
    PAPER,
    TUNED,
    for_classes,
)
from mbtool.settings.recipe import (
    Balancing,
    InnerLoop,
)

TAML = for_classes(
    # Class losses are sums: over 80 images, this first step size moves as far as MAML's.
    paper=replace(
        PAPER, inner=InnerLoop(steps=5, step_size=1e-3), taml=Balancing(init_scale_per="channel")
    ),
    tuned=replace(
        TUNED,
        inner=InnerLoop(steps=5, step_size=0.04),
        taml=Balancing(
            encoder="similarities",
            count_statistic=True,
            decay_link="sigmoid",
            class_weight_link="softmax",
            class_loss="mean",
            init_scale_per="layer",
            kl_weight=0.002,
        ),
    ),
)
