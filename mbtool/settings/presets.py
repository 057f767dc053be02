"""Each method's two recipes: its paper's, and the best that we know for a laptop."""

from dataclasses import replace

from mbtool.settings.recipe import (
    Balancing,
    Block,
    InnerLoop,
    Network,
    Optimiser,
    Recipe,
    Training,
    WarmStart,
)

_WARM_START = WarmStart(
    share=0.5, optimiser=Optimiser(8e-3, anneal=True, beta_2=0.99, weight_decay=0.05)
)

# Appendix A.2 of the TAML paper, which trains its baselines alike.
_PAPER = Recipe(
    network=Network(blocks=(Block(64),) * 4, head="linear"),
    warm_start=replace(_WARM_START, share=0.0),
    training=Training(steps=60_000, optimiser=Optimiser(1e-3), validations_per_phase=60),
    inner=InnerLoop(steps=5, step_size=0.05),
)

_TUNED = Recipe(
    network=Network(
        blocks=(
            Block(32, kernel=5, stride=2, pool=1),
            Block(48),
            Block(96, pool=1),
            Block(96),
            Block(128),
        ),
        head="cosine",
    ),
    warm_start=_WARM_START,
    training=Training(
        steps=6000,
        optimiser=Optimiser(3e-3, anneal=True, clip_norm=1.0),
        frozen_blocks=5,
        shifted_tasks=True,
    ),
)

PROTONET = {
    "paper": replace(_PAPER, network=replace(_PAPER.network, head="euclidean"), inner=None),
    # It has only a temperature to meta-train, and spends the same time on a longer warm start.
    "tuned": replace(
        _TUNED,
        warm_start=replace(_WARM_START, share=0.93),
        training=replace(_TUNED.training, steps=3800),
    ),
}

MAML = {
    "paper": _PAPER,
    "tuned": replace(
        _TUNED,
        warm_start=replace(_WARM_START, share=0.7),
        training=replace(_TUNED.training, steps=4500, frozen_blocks=4),
        inner=InnerLoop(steps=5, step_size=0.03),
    ),
}

TAML = {
    # Class losses are sums: over 80 images, this first step size moves as far as MAML's.
    "paper": replace(
        _PAPER, inner=InnerLoop(steps=5, step_size=1e-3), taml=Balancing(init_scale_per="channel")
    ),
    "tuned": replace(
        _TUNED,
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
}
