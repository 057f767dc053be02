"""Bayesian TAML."""

from dataclasses import replace

from mbtool.settings.presets.shared import PAPER, TUNED, for_classes
from mbtool.settings.recipe import (
    InnerLoop,
    LayerSettings,
    Optimiser,
    Recipe,
    TamlSettings,
    Training,
)

TAML = for_classes(
    paper=replace(
        PAPER,
        inner=InnerLoop(steps=5, step_size=0.15, body_share=0.65, relative_steps=True),
        taml=TamlSettings(
            encoder="similarities",
            count_statistic=True,
            count_pace=10.0,
            decay_link="sigmoid",
            class_weight_link="shares",
            class_loss="sum",
            init_scale_per="channel",
            z_starts_at_prior=True,
            z_scales_logits=True,
            kl_weight=0.02,
            bound=3.0,
        ),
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
TAML["layers"] = TAML["features"] | {
    "tuned": Recipe(
        layers=LayerSettings(shrinkage=0.1, samples=16, most_ways=10, evenness=0.003),
        training=Training(
            steps=3000,
            optimiser=Optimiser(1e-2, anneal=True, clip_norm=1.0),
            shifted_tasks=True,
            validations_per_phase=1,
            validation_samples=16,
        ),
    )
}
