"""Reuse of another run's warm start, when the same settings would give the same weights."""

import logging
import shutil
from dataclasses import replace

from mbtool.io.files import atomic_file
from mbtool.runs.run import Run, readable_runs
from mbtool.settings.recipe import steps_by
from mbtool.workspace import Workspace

log = logging.getLogger(__name__)


def borrow_warm_start(workspace: Workspace, run: Run) -> None:
    recipe = run.settings.recipe
    if not recipe.warm_start_share or run.latest_checkpoint.exists():
        return
    if recipe.runs_users_code:  # the user's code may have changed since the other run
        return
    for other in readable_runs(workspace):
        if other.warm_start_checkpoint.exists() and _causes(other) == _causes(run):
            log.info("Taking the warm start of '%s', which had the same settings.", other.name)
            with atomic_file(run.warm_start_checkpoint) as draft:
                shutil.copyfile(other.warm_start_checkpoint, draft)
            return


def _causes(run: Run) -> object:
    """All that decides the weights at the end of the warm start."""
    settings, recipe = run.settings, run.settings.recipe
    return (
        (settings.data_fingerprint, settings.inputs, settings.seed, run.versions),
        recipe.network
        and (recipe.network.blocks, recipe.network.grid, recipe.network.stored_moments),
        recipe.network and (recipe.network.backbone, recipe.network.resnet_widths),
        recipe.network and recipe.network.kernel_gain,
        recipe.warm_start and replace(recipe.warm_start, share=0, steps=0),
        steps_by(recipe.warm_start_share, recipe.training.steps),
    )
