"""The networks and schedules that methods share, so that they are compared fairly."""

from dataclasses import replace
from typing import Any

from mbtool.episode import Domain
from mbtool.settings.sections import (
    Block,
    InnerLoop,
    Network,
    Optimiser,
    OwnSettings,
    Recipe,
    Regressor,
    Training,
    WarmStart,
)

Presets = dict[Domain, dict[str, Recipe]]

# A longer warm start is worth more than most methods, so every tuned method has this one.
WARM_START = WarmStart(
    share=0.5, optimiser=Optimiser(8e-3, anneal=True, beta_2=0.99, weight_decay=0.05)
)

CONV4 = Network(blocks=(Block(64),) * 4, head="linear")

# Appendix A.2 of the TAML paper, which trains its baselines alike, and nothing more.
AS_PRINTED = Recipe(
    network=CONV4,
    warm_start=replace(WARM_START, share=0.0),
    training=Training(steps=60_000, optimiser=Optimiser(1e-3), validations_per_phase=60),
    inner=InnerLoop(steps=5, step_size=0.05),
)
# The same, with what the paper leaves open settled: docs/methods.md gives the reasons.
PAPER = replace(
    AS_PRINTED,
    network=replace(CONV4, zero_head=True, kernel_gain=0.12, learned_temperature=True),
    training=replace(
        AS_PRINTED.training,
        optimiser=Optimiser(1e-3, anneal=True, clip_norm=5.0),
        validations_per_phase=10,
        even_tasks=0.4,
    ),
    inner=InnerLoop(steps=5, step_size=0.2, body_share=0.05),
)

# For methods that make their own head. The euclidean one passes the features on as they are.
PLAIN_CONV4 = replace(CONV4, head="euclidean", kernel_gain=0.12)
PAPER_ON_PLAIN_CONV4 = replace(PAPER, network=PLAIN_CONV4, inner=None)

TUNED = Recipe(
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
    warm_start=WARM_START,
    training=Training(
        steps=6000,
        optimiser=Optimiser(3e-3, anneal=True, clip_norm=1.0),
        frozen_blocks=5,
        shifted_tasks=True,
    ),
)

TUNED_PHOTOS = Recipe(
    network=Network(
        blocks=(Block(32, kernel=5, stride=2), Block(64), Block(128), Block(256, pool=1)),
        head="cosine",
        grid=1,
        shrinkage=3.0,
        stored_moments=True,
        views=(96, 80),
        class_subspace_gain=0.9,
        centre="learned",
    ),
    warm_start=WarmStart(
        share=0.9375,
        optimiser=replace(WARM_START.optimiser, orthogonalise=True),
        ways=64,
        shots=1,
        jitter=1.0,
        crop=64,
        targets="vectors",
    ),
    training=replace(
        TUNED.training,
        steps=9600,
        frozen_blocks=4,
        shifted_tasks=False,
        validations_per_phase=1,
        calibration_share=0.02,
    ),
)

# The sizes are from appendix B of the SImBa paper, and the activation from its author's code.
PAPER_REGRESSOR = Regressor((40, 40, 40), "relu", head="linear", standardise=False, noise=0.3)
TUNED_REGRESSION = Recipe(
    regressor=Regressor((32, 32, 8), "silu", head="ridge", standardise=True, noise=0.0),
    training=Training(
        steps=4000,
        optimiser=Optimiser(1e-2, anneal=True, beta_2=0.99, clip_norm=1.0),
        tasks_per_step=16,
        validations_per_phase=6,
        validation_episodes=500,
        validation_samples=10,
    ),
)


def with_own(recipe: Recipe, settings: OwnSettings, **changes: Any) -> Recipe:
    """The recipe with a method's own settings, and with any changes to the shared sections."""
    return replace(recipe, own=recipe.own | {settings.section: settings}, **changes)


def last_block_too(learning_rate: float) -> Training:
    """At the head's own rate, the block would lose what the warm start gave it."""
    optimiser = replace(TUNED.training.optimiser, learning_rate=learning_rate)
    return replace(TUNED.training, frozen_blocks=4, optimiser=optimiser)


# ProtoNet's recipe, from which the methods that compare features also start.
TUNED_METRIC = replace(TUNED, training=last_block_too(3e-4))


def _for_more_features(paper: Recipe) -> InnerLoop | None:
    """A step moves a zero head's logits in proportion to the features: 1,152 at 84 px, not 256."""
    if not (paper.inner and paper.network and paper.network.zero_head):
        return paper.inner
    inner = paper.inner
    return replace(inner, step_size=inner.step_size / 4, body_share=4 * inner.body_share)


def for_classes(
    paper: Recipe,
    tuned: Recipe,
    paper_on_features: Recipe | None = None,
    head_rate: float = TUNED.training.optimiser.learning_rate,
) -> Presets:
    """On photos, all tuned methods share one network and schedule, and the papers halve theirs.

    On features, a paper's network is one hidden layer, and a tuned one is the head alone.
    `head_rate` is the learning rate there and on photos, where tuned methods train only a head.
    """
    assert paper.network and tuned.network
    paper_on_features = paper_on_features or paper
    hidden = replace(paper.network, blocks=(Block(128, kernel=1, pool=1),))
    optimiser = replace(TUNED.training.optimiser, learning_rate=head_rate)
    return {
        "images": {"paper": paper, "tuned": tuned},
        "photos": {
            "paper": replace(
                paper,
                network=replace(paper.network, blocks=(Block(32),) * 4),
                inner=_for_more_features(paper),
            ),
            "tuned": replace(
                tuned,
                network=TUNED_PHOTOS.network,
                warm_start=TUNED_PHOTOS.warm_start,
                training=replace(
                    TUNED_PHOTOS.training,
                    optimiser=optimiser,
                    validation_samples=tuned.training.validation_samples,
                ),
            ),
        },
        "features": {
            "paper": replace(paper_on_features, network=hidden, warm_start=None),
            "tuned": replace(
                tuned,
                network=replace(tuned.network, blocks=()),
                warm_start=None,
                training=replace(
                    tuned.training,
                    optimiser=optimiser,
                    frozen_blocks=0,
                    shifted_tasks=False,
                ),
            ),
        },
    }
