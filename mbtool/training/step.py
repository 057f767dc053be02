"""One optimiser step of a phase, as a graph."""

import keras
import tensorflow as tf

from mbtool.episode import Episode, InputFormat
from mbtool.methods.contract import Phase
from mbtool.methods.tracing import SEED_SPEC, episode_spec
from mbtool.nets.samples import for_each_sample
from mbtool.training.optimisers import build_optimiser, learning_rate

Outcome = tuple[dict[str, list[tf.Tensor]], dict[str, tf.Tensor]]  # gradients by group, metrics


class PhaseStep:
    """Call `run(episode, seed, progress)`: it gives the metrics, and whether it took the step."""

    def __init__(self, phase: Phase, inputs: InputFormat) -> None:
        self.phase, self.inputs = phase, inputs
        self.optimisers = {name: build_optimiser(group) for name, group in phase.groups.items()}
        signature = [
            episode_spec(inputs, phase.tasks),
            SEED_SPEC,
            tf.TensorSpec([], keras.config.floatx()),
        ]
        self.run = tf.function(self._step, input_signature=signature, autograph=False)

    @property
    def state(self) -> dict[str, keras.Variable]:
        return {
            f"optimisers/{self.phase.name}/{group}/{index}": variable
            for group, optimiser in self.optimisers.items()
            for index, variable in enumerate(optimiser.variables)
        }

    def _step(
        self, episode: Episode, seed: tf.Tensor, progress: tf.Tensor
    ) -> tuple[dict[str, tf.Tensor], tf.Tensor]:
        gradients, metrics = self._mean_over_tasks(episode, seed, progress)
        finite = tf.math.is_finite(tf.linalg.global_norm(tf.nest.flatten([gradients, metrics])))

        def descend() -> None:
            for name, optimiser in self.optimisers.items():
                optimiser.learning_rate = learning_rate(self.phase.groups[name].optimiser, progress)
                optimiser.apply(gradients[name])

        tf.cond(finite, descend, lambda: None)
        return metrics, finite

    def _mean_over_tasks(self, episodes: Episode, seed: tf.Tensor, progress: tf.Tensor) -> Outcome:
        if self.phase.tasks == 1:
            return self._differentiate(episodes, seed, progress)
        tasks = (episodes, tf.random.split(seed, self.phase.tasks))
        # A regression task is too small to keep a core busy, so they run as one batch.
        over_tasks = tf.vectorized_map if self.inputs.kind == "points" else for_each_sample
        outcomes = over_tasks(lambda task: self._differentiate(task[0], task[1], progress), tasks)
        return tf.nest.map_structure(lambda each: tf.reduce_mean(each, axis=0), outcomes)

    def _differentiate(self, episode: Episode, seed: tf.Tensor, progress: tf.Tensor) -> Outcome:
        sources = {
            name: [variable.value for variable in group.variables.values()]
            for name, group in self.phase.groups.items()
        }
        with tf.GradientTape(persistent=True, watch_accessed_variables=False) as tape:
            tape.watch(sources)
            losses = self.phase.loss(episode, seed, progress)
        gradients = {
            name: tape.gradient(losses.by_group[name], sources[name], unconnected_gradients="zero")
            for name in sources
        }
        return gradients, losses.by_group | losses.diagnostics
