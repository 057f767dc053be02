"""The devices and machines that a run trains on. TensorFlow loads when they are first used."""

import logging
from contextlib import nullcontext
from functools import cached_property
from typing import TYPE_CHECKING

from mbtool.data.dataset import Dataset
from mbtool.errors import UsageError
from mbtool.process import runtime
from mbtool.runs.run import RunSettings
from mbtool.settings.recipe import Recipe
from mbtool.training.distributed.cluster import configured_cluster
from mbtool.training.distributed.meeting import meeting

if TYPE_CHECKING:
    from mbtool.training.descent import Descent
    from mbtool.training.distributed.replicas import Replicas

log = logging.getLogger(__name__)


class Machines:
    def __init__(self, recipe: Recipe, xla: bool | None) -> None:
        """If `xla` is None, XLA is used only on a GPU, since it is slower on a CPU."""
        if recipe.layers or recipe.runs_users_code:
            if xla:
                cause = (
                    "XLA cannot compile the layered head, whose tasks vary in ways."
                    if recipe.layers
                    else "XLA gets the second-order gradients of some Keras layers wrong."
                )
                raise UsageError(cause, "Leave out --xla.")
            xla = False
        self.recipe, self.xla, self.cluster = recipe, xla, configured_cluster()

    def connect(self) -> None:
        """Start TensorFlow, and join any cluster.

        A missing device is refused now. From here on, the other workers notice if this one fails.
        """
        _ = self.replicas

    def descent(self, settings: RunSettings, dataset: Dataset) -> "Descent":
        self.connect()
        from mbtool.training.descent import Descent

        return Descent(settings, dataset, self.replicas)

    @cached_property
    def replicas(self) -> "Replicas":
        met = meeting(self.cluster) if self.cluster else nullcontext()
        with met, runtime.starting_tensorflow():
            import tensorflow as tf

            from mbtool.training.distributed.replicas import Replicas

            strategy = tf.distribute.MultiWorkerMirroredStrategy() if self.cluster else None
            if not strategy and len(devices := runtime.device_names()) > 1:
                strategy = tf.distribute.MirroredStrategy(devices)
        replicas = Replicas(
            strategy, runtime.device_kind() == "GPU" if self.xla is None else self.xla
        )
        _check_shares(self.recipe, replicas)
        return replicas


def _check_shares(recipe: Recipe, replicas: "Replicas") -> None:
    tasks = {"training": recipe.training.tasks_per_step}
    if recipe.warm_start and recipe.warm_start_share:
        tasks["warm_start"] = recipe.warm_start.tasks_per_step
    for section, count in tasks.items():
        if count % replicas.count:
            remedy = f"Set {section}.tasks_per_step to a multiple of {replicas.count}."
            if count > 1:
                raise UsageError(f"{replicas} cannot share {count} tasks a step.", remedy)
            log.warning("A step of one task gains nothing from more devices. %s", remedy)
