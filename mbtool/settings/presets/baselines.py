"""ProtoNet and MAML."""

from dataclasses import replace

from mbtool.settings.presets.shared import (
    CONV4,
    PAPER,
    PAPER_REGRESSOR,
    TUNED,
    TUNED_REGRESSION,
    WARM_START,
    Presets,
    for_classes,
)
from mbtool.settings.recipe import (
    InnerLoop,
)

PROTONET = for_classes(
    paper=replace(PAPER, network=replace(CONV4, head="euclidean"), inner=None),
    # It has only a temperature to meta-train, and spends the same time on a longer warm start.
    tuned=replace(
        TUNED,
        warm_start=replace(WARM_START, share=0.93),
        training=replace(TUNED.training, steps=3800),
    ),
)

MAML: Presets = {
    **for_classes(
        paper=PAPER,
        tuned=replace(
            TUNED,
            warm_start=replace(WARM_START, share=0.7),
            training=replace(TUNED.training, steps=4500, frozen_blocks=4),
            inner=InnerLoop(steps=5, step_size=0.03),
        ),
    ),
    "points": {
        "paper": replace(
            PAPER,
            network=None,
            warm_start=None,
            regressor=PAPER_REGRESSOR,
            inner=InnerLoop(steps=5, step_size=1e-3),
        ),
        "tuned": replace(
            TUNED_REGRESSION,
            training=replace(TUNED_REGRESSION.training, steps=7000),  # as long as SImBa takes
            inner=InnerLoop(steps=5, step_size=2.0, clip=0.3),
        ),
    },
}
