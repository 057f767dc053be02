"""Bayesian TAML."""

from dataclasses import replace

from mbtool.settings.presets.shared import (
    PAPER,
    TUNED,
    for_classes,
)
from mbtool.settings.recipe import (
    InnerLoop,
    TamlSettings,
)

TAML = for_classes(
    # The ten classes' losses are added up, so this step is about half as long as MAML's.
    paper=replace(
        PAPER,
        inner=InnerLoop(steps=5, step_size=0.01, body_share=0.1, step_size_pace=4.0),
        taml=TamlSettings(class_loss="mean", init_scale_per="channel", z_starts_at_prior=True),
    ),
    tuned=replace(
        TUNED,
        inner=InnerLoop(steps=5, step_size=0.04),
        taml=TamlSettings(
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
