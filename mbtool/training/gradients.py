"""The meta-gradient of some tasks, as a pure function of the weights."""

from typing import NamedTuple

import tensorflow as tf

from mbtool.episode import Episode
from mbtool.methods.contract import Method, Phase
from mbtool.nets.samples import for_each_sample
from mbtool.nets.target import for_this_device, for_xla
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
        outcomes = for_each_sample(
            lambda task: self.of_task(weights, task[0], task[1], progress),
            (episodes, seeds),
            # A regression task is too small to keep a core busy.
            as_one_batch=self.method.inputs.kind == "points",
        )
        return tf.nest.map_structure(lambda each: tf.reduce_mean(each, axis=0), outcomes)

    def with_fixed_shapes(
        self, weights: Weights, episodes: Episode, seeds: tf.Tensor, progress: tf.Tensor
    ) -> Outcome:
        lasting = self.phase.lasting_labels
        with for_xla(self.method.inputs.training_classes if lasting else self.phase.episodes.ways):
            return self._mean(weights, episodes, seeds, progress)

    def of_task(
        self, weights: Weights, episode: Episode, seed: tf.Tensor, progress: tf.Tensor
    ) -> Outcome:
        sources = {
            name: {key: weights[key] for key in group.variables}
            for name, group in self.phase.groups.items()
        }
        with (
            self.method.variables.holding(weights),
            tf.GradientTape(persistent=True, watch_accessed_variables=False) as tape,
        ):
            tape.watch(sources)
            losses = self.phase.loss(episode, seed, progress)
        gradients = {
            name: tape.gradient(losses.by_group[name], sources[name], unconnected_gradients="zero")
            for name in sources
        }
        return Outcome(gradients, losses.by_group | losses.diagnostics)
