"""The devices that share each step's tasks, on one machine or on those of TF_CONFIG.

Each process keeps one copy of the weights. The replicas' gradients are averaged, and every process
applies that same mean, so clipping sees all the tasks and the copies never drift apart.
"""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import keras
import tensorflow as tf

from mbtool.errors import MbtoolError
from mbtool.process import runtime

NETWORK_ERRORS = (
    tf.errors.AbortedError,
    tf.errors.CancelledError,
    tf.errors.DeadlineExceededError,
    tf.errors.FailedPreconditionError,
    tf.errors.InternalError,
    tf.errors.UnavailableError,
    tf.errors.UnknownError,
)


class LostPeer(MbtoolError):
    pass


class Replicas:
    def __init__(self, strategy: tf.distribute.Strategy | None = None, xla: bool = False) -> None:
        self.strategy, self.xla = strategy, xla
        self.count = strategy.num_replicas_in_sync if strategy else 1
        self.in_cluster = isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy)

    def __str__(self) -> str:
        kind = runtime.device_kind()
        devices = f"the {kind}" if self.count == 1 else f"{self.count} {kind}s"
        return f"{devices} with XLA" if self.xla else devices

    def mean(self, function: Callable[[Any], Any]) -> Any:
        """Average `function(number)` over the replicas, which are numbered from 0."""
        if not self.strategy:
            return function(0)

        def on_replica() -> Any:
            context = tf.distribute.get_replica_context()
            outcome = function(context.replica_id_in_sync_group)
            return context.all_reduce("MEAN", tf.nest.map_structure(tf.convert_to_tensor, outcome))

        return self.strategy.experimental_local_results(self.strategy.run(on_replica))[0]

    def copy_from_chief(self, variables: Iterable[keras.Variable], is_chief: bool) -> None:
        if not self.in_cluster:
            return
        assert self.strategy
        variables = list(variables)
        # float64 holds every weight and every step count exactly.
        values = tf.concat([tf.cast(tf.reshape(each, [-1]), tf.float64) for each in variables], 0)

        def from_first(context: tf.distribute.experimental.ValueContext) -> tf.Tensor:
            is_first = is_chief and context.replica_id_in_sync_group == 0
            return values if is_first else tf.zeros_like(values)

        given = self.strategy.experimental_distribute_values_from_function(from_first)
        with self.naming_a_lost_peer():
            total = self.strategy.reduce("SUM", given, axis=None)
        parts = tf.split(total, [tf.size(each) for each in variables])
        for variable, part in zip(variables, parts, strict=True):
            variable.assign(tf.cast(tf.reshape(part, variable.shape), variable.dtype))

    @contextlib.contextmanager
    def naming_a_lost_peer(self) -> Iterator[None]:
        try:
            yield
        except NETWORK_ERRORS as error:
            if not self.in_cluster:
                raise
            raise LostPeer(
                f"Another worker stopped, or cannot be reached ({type(error).__name__}).",
                "Start all the workers again, with --resume.",
            ) from error
