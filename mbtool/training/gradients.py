"""The meta-gradient of some tasks, as a pure function of the weights."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import tensorflow as tf

from mbtool.episode import Episode
from mbtool.methods.base.contract import Losses, Method, Phase
from mbtool.nets.kernels import for_this_device, for_xla
from mbtool.nets.samples import for_each_sample
from mbtool.nets.weights import Weights


class Outcome(NamedTuple):
    gradients: dict[str, Weights]  # by group
    metrics: dict[str, tf.Tensor]


class MetaGradient:
    """`as_graph` and `compiled` give the mean over episodes and seeds stacked on a first axis."""

    def __init__(self, method: Method, phase: Phase) -> None:
        self.method, self.phase = method, phase
        self.compiled = tf.function(self.with_fixed_shapes, jit_compile=True, autograph=False)

    def as_graph(
        self, weights: Weights, episodes: Episode, seeds: tf.Tensor, progress: tf.Tensor
    ) -> Outcome:
        with for_this_device():
            return self._mean(weights, episodes, seeds, progress)

    def _mean(
        self, weights: Weights, episodes: Episode, seeds: tf.Tensor, progress: tf.Tensor
    ) -> Outcome:
        def mean_of(function: Callable[..., Any], as_one_batch: bool = False) -> Any:
            each = for_each_sample(
                lambda task: function(*task, progress), (episodes, seeds), as_one_batch
            )
            return tf.nest.map_structure(lambda values: tf.reduce_mean(values, axis=0), each)

        if not self.method.inputs.is_regression:
            return mean_of(partial(self.of_task, weights))
        # A regression task is too small to keep a core busy, so all the tasks are computed as one
        # batch, with one gradient.
        return self._differentiated(weights, lambda: mean_of(self.phase.loss, as_one_batch=True))

    def with_fixed_shapes(
        self, weights: Weights, episodes: Episode, seeds: tf.Tensor, progress: tf.Tensor
    ) -> Outcome:
        phase, inputs = self.phase, self.method.inputs
        with for_xla(inputs.training_classes if phase.global_labels else phase.episodes.ways):
            return self._mean(weights, episodes, seeds, progress)

    def of_task(
        self, weights: Weights, episode: Episode, seed: tf.Tensor, progress: tf.Tensor
    ) -> Outcome:
        return self._differentiated(weights, lambda: self.phase.loss(episode, seed, progress))

    def _differentiated(self, weights: Weights, compute: Callable[[], Losses]) -> Outcome:
        sources = {
            name: {key: weights[key] for key in group.variables}
            for name, group in self.phase.groups.items()
        }
        with (
            self.method.variables.holding(weights),
            tf.GradientTape(persistent=True, watch_accessed_variables=False) as tape,
        ):
            tape.watch(sources)
            losses = compute()
        gradients = {
            name: tape.gradient(losses.by_group[name], sources[name], unconnected_gradients="zero")
            for name in sources
        }
        return Outcome(gradients, losses.by_group | losses.diagnostics)
