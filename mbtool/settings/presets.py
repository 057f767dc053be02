"""Each method's two recipes: its paper's, and the best that we know for a laptop.

There is a pair for each kind of data that the method can learn from.
"""

from dataclasses import replace

from mbtool.episode import Kind
from mbtool.settings.recipe import (
    Balancing,
    Block,
    Implicit,
    InnerLoop,
    Network,
    Optimiser,
    Recipe,
    Regressor,
    Training,
    WarmStart,
)

Presets = dict[Kind, dict[str, Recipe]]

_WARM_START = WarmStart(
    share=0.5, optimiser=Optimiser(8e-3, anneal=True, beta_2=0.99, weight_decay=0.05)
)

_CONV4 = Network(blocks=(Block(64),) * 4, head="linear")

# Appendix A.2 of the TAML paper, which trains its baselines alike.
_PAPER = Recipe(
    network=_CONV4,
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
        grid=2,
    ),
    warm_start=_WARM_START,
    training=Training(
        steps=6000,
        optimiser=Optimiser(3e-3, anneal=True, clip_norm=1.0),
        frozen_blocks=5,
        shifted_tasks=True,
    ),
)

# Appendix B of the SImBa paper.
_PAPER_REGRESSOR = Regressor((40, 40, 40), "tanh", adapted="all", standardise=False, noise=0.3)
_TUNED_REGRESSION = Recipe(
    regressor=Regressor((48, 48, 48), "silu", adapted="biases", standardise=True, noise=0.0),
    training=Training(
        steps=10_000,
        optimiser=Optimiser(5e-3, anneal=True, beta_2=0.99, clip_norm=1.0),
        tasks_per_step=16,
        validations_per_phase=6,
        validation_episodes=500,
        validation_samples=10,
    ),
)


def _for_classes(paper: Recipe, tuned: Recipe, paper_on_features: Recipe | None = None) -> Presets:
    """On features, a paper's network is one hidden layer, and a tuned one is the head alone."""
    assert paper.network and tuned.network
    paper_on_features = paper_on_features or paper
    hidden = replace(paper.network, blocks=(Block(128, kernel=1, pool=1),))
    return {
        "images": {"paper": paper, "tuned": tuned},
        "features": {
            "paper": replace(paper_on_features, network=hidden, warm_start=None),
            "tuned": replace(
                tuned,
                network=replace(tuned.network, blocks=()),
                warm_start=None,
                training=replace(tuned.training, frozen_blocks=0, shifted_tasks=False),
            ),
        },
    }


PROTONET = _for_classes(
    paper=replace(_PAPER, network=replace(_CONV4, head="euclidean"), inner=None),
    # It has only a temperature to meta-train, and spends the same time on a longer warm start.
    tuned=replace(
        _TUNED,
        warm_start=replace(_WARM_START, share=0.93),
        training=replace(_TUNED.training, steps=3800),
    ),
)

MAML: Presets = {
    **_for_classes(
        paper=_PAPER,
        tuned=replace(
            _TUNED,
            warm_start=replace(_WARM_START, share=0.7),
            training=replace(_TUNED.training, steps=4500, frozen_blocks=4),
            inner=InnerLoop(steps=5, step_size=0.03),
        ),
    ),
    "points": {
        "paper": replace(
            _PAPER,
            network=None,
            warm_start=None,
            regressor=_PAPER_REGRESSOR,
            inner=InnerLoop(steps=5, step_size=1e-3),
        ),
        "tuned": replace(_TUNED_REGRESSION, inner=InnerLoop(steps=5, step_size=0.01)),
    },
}

TAML = _for_classes(
    # Class losses are sums: over 80 images, this first step size moves as far as MAML's.
    paper=replace(
        _PAPER, inner=InnerLoop(steps=5, step_size=1e-3), taml=Balancing(init_scale_per="channel")
    ),
    tuned=replace(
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
)


def _simba_paper(tasks: int, inner_rate: float, outer_rate: float, implicit: Implicit) -> Recipe:
    """Appendix B and Table 2 of the SImBa paper."""
    training = replace(_PAPER.training, optimiser=Optimiser(outer_rate), tasks_per_step=tasks)
    return Recipe(training, inner=InnerLoop(steps=5, step_size=inner_rate), simba=implicit)


_SIMBA_ON_POINTS = _simba_paper(
    1,
    1e-3,
    1e-4,
    Implicit((256, 1024), (512, 100), 1e-3, Optimiser(1e-5), 64, 64, 512, clipped_tasks=50_000),
)
_SIMBA_ON_IMAGES = _simba_paper(
    2, 1e-2, 1e-5, Implicit((256, 1024), (1024, 256, 100), 3e-6, Optimiser(1e-6), 8, 8, 8)
)
_SIMBA_ON_FEATURES = _simba_paper(
    10, 0.1, 1e-3, Implicit((512,), (512, 100), 1e-3, Optimiser(5e-5), 32, 32, 32)
)
_SMALL_IMPLICIT = Implicit(
    generator=(32, 8),
    discriminator=(16,),
    discriminator_step_size=0.3,
    discriminator_optimiser=Optimiser(1e-3, anneal=True, clip_norm=1.0),
    inner_samples=8,
    outer_samples=10,
    discriminator_samples=8,
    noise_size=4,
    activation="tanh",
    spread=0.1,
    adapted="last",
    learned_steps=True,
    objective="log-of-mean",
)

SIMBA: Presets = {
    **_for_classes(
        paper=replace(_SIMBA_ON_IMAGES, network=replace(_CONV4, blocks=(Block(32),) * 4)),
        paper_on_features=_SIMBA_ON_FEATURES,
        tuned=replace(
            _TUNED,
            training=replace(_TUNED.training, validation_samples=10),
            inner=InnerLoop(steps=3, step_size=0.03),
            simba=replace(_SMALL_IMPLICIT, spread=0.01),
        ),
    ),
    "points": {
        "paper": replace(_SIMBA_ON_POINTS, regressor=_PAPER_REGRESSOR),
        "tuned": replace(
            _TUNED_REGRESSION, inner=InnerLoop(steps=5, step_size=0.01), simba=_SMALL_IMPLICIT
        ),
    },
}
