"""One optimiser step of a phase, as a graph."""

from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from mbtool.episode import Episode
from mbtool.methods.base.contract import Method, Phase
from mbtool.methods.base.tracing import SEED_SPEC, episode_spec
from mbtool.training.distributed.replicas import Replicas
from mbtool.training.gradients import MetaGradient, Outcome
from mbtool.training.optimisers import build_optimiser, learning_rate
from mbtool.training.padding import padded


class Pace(NamedTuple):
    """The seconds that one call takes.

    Early calls are slower, since oneDNN prepares its kernels anew for each size of support set.
    """

    warm: float  # for a size of support set that has been met before
    excess: float  # the extra time that an early call takes


class PhaseStep:
    def __init__(self, method: Method, phase: Phase, replicas: Replicas | None = None) -> None:
        self.method, self.phase, self.replicas = method, phase, replicas or Replicas()
        self.gradient = MetaGradient(method, phase)
        self.optimisers = {name: build_optimiser(group) for name, group in phase.groups.items()}
        self.pace: Pace | None = None  # once it has been timed
        progress = tf.TensorSpec([], keras.config.floatx())
        signature = [episode_spec(method.inputs, phase.tasks), SEED_SPEC, progress]
        self.graph = tf.function(
            self._step, input_signature=None if self.replicas.xla else signature, autograph=False
        )

    @property
    def state(self) -> dict[str, keras.Variable]:
        return {
            f"optimisers/{self.phase.name}/{group}/{index}": variable
            for group, optimiser in self.optimisers.items()
            for index, variable in enumerate(optimiser.variables)
        }

    def run(
        self, episode: Episode, seed: np.ndarray, progress: float
    ) -> tuple[dict[str, tf.Tensor], tf.Tensor]:
        """Return the metrics, and whether the step was taken.

        It is skipped if a metric or a gradient is not finite.
        """
        if self.replicas.xla and not self.method.inputs.is_regression:
            episode = padded(episode, self.phase.episodes)
        spec = episode_spec(self.method.inputs)
        episode = tf.nest.map_structure(
            lambda value, like: tf.cast(value, like.dtype), episode, spec
        )
        with self.replicas.naming_a_lost_peer():
            return self.graph(episode, seed, tf.constant(progress, keras.config.floatx()))

    def mean_over_tasks(self, episodes: Episode, seed: tf.Tensor, progress: tf.Tensor) -> Outcome:
        """Average the gradients over a step's tasks. If there is one, every replica takes it."""
        weights, tasks = self.method.variables.read(), self.phase.tasks
        gradient = self.gradient.compiled if self.replicas.xla else self.gradient.as_graph
        if tasks == 1:
            one = tf.nest.map_structure(lambda each: each[None], episodes)
            return self.replicas.mean(lambda _: gradient(weights, one, seed[None], progress))
        stacked, share = (episodes, tf.random.split(seed, tasks)), tasks // self.replicas.count

        def of_share(replica: tf.Tensor | int) -> Outcome:
            rows = replica * share + tf.range(share)
            own, seeds = tf.nest.map_structure(
                lambda each: tf.ensure_shape(tf.gather(each, rows), [share, *each.shape[1:]]),
                stacked,
            )
            return gradient(weights, own, seeds, progress)

        return self.replicas.mean(of_share)

    def _step(
        self, episodes: Episode, seed: tf.Tensor, progress: tf.Tensor
    ) -> tuple[dict[str, tf.Tensor], tf.Tensor]:
        gradients, metrics = self.mean_over_tasks(episodes, seed, progress)
        for name, group in gradients.items():  # before any clipping
            label = "gradient_norm" if name == "loss" else f"{name}_gradient_norm"
            metrics[label] = tf.linalg.global_norm(list(group.values()))
        finite = tf.math.is_finite(tf.linalg.global_norm(list(metrics.values())))

        def descend() -> None:
            for name, group in self.phase.groups.items():
                self.optimisers[name].learning_rate = learning_rate(group.optimiser, progress)
                self.optimisers[name].apply([gradients[name][key] for key in group.variables])

        tf.cond(finite, descend, lambda: None)
        return metrics, finite
