"""What the presets of SimpleShot, fine-tuning and TIM share: a network that is only pretrained."""

from dataclasses import replace

from mbtool.settings.presets.shared import (
    CONV4,
    PAPER,
    TUNED,
    WARM_START,
    Presets,
    for_classes,
    with_own,
)
from mbtool.settings.sections import Optimiser, OwnSettings, Training

# Episodes fit only a few numbers, which may move fast.
_OPTIMISER = Optimiser(0.02, anneal=True, clip_norm=1.0)


def for_transfer(paper: OwnSettings, tuned: OwnSettings, whitens: bool = True) -> Presets:
    """The presets of a method whose own settings are `paper` and `tuned`.

    If it `whitens`, the tuned method gets the features of the shared cosine head.
    """
    presets = for_classes(
        paper=with_own(
            PAPER,
            paper,
            network=replace(CONV4, head="euclidean", stored_moments=True),
            warm_start=replace(WARM_START, share=0.95, targets="vectors", jitter=0.0),
            training=Training(10_000, _OPTIMISER, frozen_blocks=len(CONV4.blocks)),
            inner=None,
        ),
        tuned=with_own(TUNED, tuned, training=replace(TUNED.training, optimiser=_OPTIMISER)),
        head_rate=_OPTIMISER.learning_rate,
    )
    for domain, pair in presets.items():
        for name, recipe in pair.items():
            assert recipe.network
            # A learned centre would need a gradient through the method, and a hidden layer on
            # features would stay random.
            network = replace(
                recipe.network,
                centre="task",
                head=recipe.network.head if whitens else "euclidean",
                blocks=() if domain == "features" else recipe.network.blocks,
            )
            pair[name] = replace(recipe, network=network)
    return presets
