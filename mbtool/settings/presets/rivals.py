"""Rivals from the papers' tables. docs/methods.md lists where they depart from their authors."""

from dataclasses import replace

from mbtool.settings.presets.baselines import MAML
from mbtool.settings.presets.shared import CONV4, PAPER, TUNED, Presets, for_classes
from mbtool.settings.recipe import (
    Block,
    BmamlSettings,
    InnerLoop,
    LeoSettings,
    Optimiser,
    Recipe,
    RelationSettings,
    VersaSettings,
)

# Their heads take the network's features as they are, which the euclidean head passes on.
_NETWORK = replace(CONV4, head="euclidean", kernel_gain=0.12)
_PAPER = replace(PAPER, network=_NETWORK, inner=None)
assert TUNED.network
_TUNED = replace(
    TUNED,
    network=replace(TUNED.network, head="euclidean"),
    training=replace(
        TUNED.training,
        optimiser=replace(TUNED.training.optimiser, learning_rate=1e-3),
        frozen_blocks=4,
        shifted_tasks=False,
    ),
)


def _with_its_own_head(paper: Recipe, tuned: Recipe) -> Presets:
    """Not on the cosine head's whitened features, whose axes differ from task to task."""

    def unwhitened(recipe: Recipe) -> Recipe:
        assert recipe.network
        network = replace(recipe.network, head="euclidean", centre="task")
        training = replace(recipe.training, calibration_share=0.0)
        return replace(recipe, network=network, training=training)

    return {
        domain: {name: unwhitened(recipe) for name, recipe in pair.items()}
        for domain, pair in for_classes(paper, tuned).items()
    }


MATCHING = for_classes(paper=_PAPER, tuned=TUNED)
RELATION = _with_its_own_head(
    paper=replace(
        _PAPER,
        network=replace(_NETWORK, blocks=(*CONV4.blocks[:3], Block(64, pool=1))),
        relation=RelationSettings(channels=64, hidden=8, loss="squares"),
    ),
    tuned=replace(_TUNED, relation=RelationSettings(channels=128, hidden=32, loss="nll")),
)
VERSA = _with_its_own_head(
    paper=replace(
        _PAPER,
        training=replace(PAPER.training, validation_samples=10),
        versa=VersaSettings(hidden=(256, 256), samples=10),
    ),
    tuned=replace(
        _TUNED,
        training=replace(_TUNED.training, validation_samples=10),
        versa=VersaSettings(hidden=(32,), samples=10, from_prototypes=True),
    ),
)

_LEO = LeoSettings(
    latents=64,
    tuning_steps=5,
    tuning_step_size=1e-3,
    dropout=0.5,
    kl_weight=1e-3,
    encoder_penalty=1e-9,
    orthogonality_penalty=1e-3,
)
LEO = _with_its_own_head(
    paper=replace(_PAPER, inner=InnerLoop(steps=5, step_size=1.0), leo=_LEO),
    tuned=replace(
        _TUNED,
        inner=InnerLoop(steps=3, step_size=0.1),
        leo=replace(_LEO, latents=16, tuning_steps=2, dropout=0.1, from_prototypes=True),
    ),
)
LEO["features"]["paper"] = replace(
    LEO["images"]["paper"],
    network=replace(_NETWORK, blocks=()),
    warm_start=None,
    training=replace(
        PAPER.training, steps=100_000, tasks_per_step=12, optimiser=Optimiser(1e-4, clip_norm=0.1)
    ),
)


def _with_particles(recipe: Recipe, settings: BmamlSettings) -> Recipe:
    """A Stein step is a mean over the particles, of which about two count, so it is made longer."""
    assert recipe.inner
    step_size = recipe.inner.step_size * settings.particles / 2
    return replace(recipe, inner=replace(recipe.inner, step_size=step_size), bmaml=settings)


_PARTICLES = {
    ("paper", True): BmamlSettings(10, spread=0.1, prior_precision=1.0, loss="chaser"),
    ("paper", False): BmamlSettings(5, spread=0.002, prior_precision=0.0, loss="chaser"),
    ("tuned", True): BmamlSettings(6, spread=0.3, prior_precision=0.0, loss="nll"),
    ("tuned", False): BmamlSettings(5, spread=0.1, prior_precision=0.0, loss="nll"),
}
BMAML: Presets = {
    domain: {
        name: _with_particles(recipe, _PARTICLES[name, domain == "points"])
        for name, recipe in pair.items()
    }
    for domain, pair in MAML.items()
}
