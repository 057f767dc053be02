"""What a run trains on. TensorFlow loads only once that is asked for."""

import logging
import os
from functools import cached_property
from typing import TYPE_CHECKING

from mbtool import runtime
from mbtool.data.dataset import Dataset
from mbtool.errors import MbtoolError, UsageError
from mbtool.runs.run import RunSettings
from mbtool.settings.recipe import Recipe
from mbtool.training.cluster import Cluster, configured_cluster
from mbtool.waiting import Silence, patience_from, watched

if TYPE_CHECKING:
    import tensorflow as tf

    from mbtool.training.descent import Descent
    from mbtool.training.replicas import Replicas

CONNECT_SECONDS = 300

log = logging.getLogger(__name__)


class Machines:
    def __init__(self, recipe: Recipe, xla: bool | None) -> None:
        """Left open, XLA is used on a GPU: on a CPU it is slower."""
        self.recipe, self.xla, self.cluster = recipe, xla, configured_cluster()

    def connect(self) -> None:
        """Refuse a device that is missing. From here on, other workers notice if this one fails."""
        _ = self.replicas

    def descent(self, settings: RunSettings, dataset: Dataset) -> "Descent":
        self.connect()
        from mbtool.training.descent import Descent

        return Descent(settings, dataset, self.replicas)

    @cached_property
    def replicas(self) -> "Replicas":
        if self.cluster:
            log.info("Waiting for all %d workers.", self.cluster.size)
        with runtime.starting_tensorflow():
            import tensorflow as tf

            from mbtool.training.replicas import Replicas

            strategy = _joined(self.cluster) if self.cluster else None
            if not strategy and len(devices := runtime.device_names()) > 1:
                strategy = tf.distribute.MirroredStrategy(devices)
        replicas = Replicas(
            strategy, runtime.device_kind() == "GPU" if self.xla is None else self.xla
        )
        _check_shares(self.recipe, replicas)
        return replicas


def _joined(cluster: Cluster) -> "tf.distribute.Strategy":
    """Once all the workers have answered. TensorFlow would wait for them without end."""
    import tensorflow as tf

    # gRPC sends even a cluster's own traffic to $http_proxy, which seldom can pass it on.
    unproxied = os.environ.get("no_grpc_proxy") or os.environ.get("no_proxy")  # noqa: SIM112
    os.environ["no_grpc_proxy"] = ",".join(filter(None, [unproxied, *cluster.hosts]))  # noqa: SIM112
    patience = patience_from("MBTOOL_CONNECT_SECONDS", CONNECT_SECONDS)
    try:
        return watched(lambda _: tf.distribute.MultiWorkerMirroredStrategy(), patience)
    except Silence as error:
        raise MbtoolError(
            f"Not all {cluster.size} workers of TF_CONFIG answered within {patience:g} s.",
            "Check that each is running, and that no firewall or proxy stands between their ports. "
            "To wait longer, set MBTOOL_CONNECT_SECONDS.",
        ) from error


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
