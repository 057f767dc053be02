"""Bayesian TAML."""

from dataclasses import replace

from mbtool.settings.presets.shared import (
    PAPER,
    TUNED,
    for_classes,
)
from mbtool.settings.recipe import (
    InnerLoop,
    LayerSettings,
    Optimiser,
    Recipe,
    TamlSettings,
    Training,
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
