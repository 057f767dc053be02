"""One optimiser step of a phase, as a graph."""

import keras
import tensorflow as tf

from mbtool.episode import Episode, InputFormat
from mbtool.methods.contract import Group, Phase
from mbtool.methods.tracing import SEED_SPEC, episode_spec
from mbtool.settings.recipe import Optimiser

RISING_SHARE = 0.04
FALLING_SHARE = 0.7


class PhaseStep:
    """Call `run(episode, seed, progress)`: it gives the metrics, and whether it took the step."""

    def __init__(self, phase: Phase, inputs: InputFormat) -> None:
        self.phase = phase
        self.optimisers = {name: _adam(group) for name, group in phase.groups.items()}
        signature = [episode_spec(inputs), SEED_SPEC, tf.TensorSpec([], keras.config.floatx())]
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
        groups = self.phase.groups
        sources = {
            name: [each.value for each in groups[name].variables.values()] for name in groups
        }
        with tf.GradientTape(persistent=True, watch_accessed_variables=False) as tape:
            tape.watch(sources)
            losses = self.phase.loss(episode, seed, progress)
        gradients = {
            name: tape.gradient(losses.by_group[name], sources[name], unconnected_gradients="zero")
            for name in groups
        }
        size = tf.linalg.global_norm(tf.nest.flatten([gradients, losses.by_group]))
        finite = tf.math.is_finite(size)

        def descend() -> None:
            for name, optimiser in self.optimisers.items():
                optimiser.learning_rate = learning_rate(groups[name].optimiser, progress)
                optimiser.apply(gradients[name])

        tf.cond(finite, descend, lambda: None)
        return losses.by_group | losses.diagnostics, finite


def learning_rate(settings: Optimiser, progress: tf.Tensor) -> tf.Tensor:
    """Constant, or a trapezium: a quick rise, a plateau, and a long fall to zero."""
    if not settings.anneal:
        return settings.learning_rate * tf.ones_like(progress)
    rising, falling = 0.05 + progress / RISING_SHARE, (1 - progress) / FALLING_SHARE
    return settings.learning_rate * tf.minimum(tf.minimum(rising, falling), 1)


def _adam(group: Group) -> keras.optimizers.Optimizer:
    settings, variables = group.optimiser, list(group.variables.values())
    optimiser = keras.optimizers.Adam(
        settings.learning_rate,
        beta_2=settings.beta_2,
        weight_decay=settings.weight_decay or None,
        global_clipnorm=settings.clip_norm or None,
    )
    optimiser.exclude_from_weight_decay(
        [each for name, each in group.variables.items() if not name.endswith("/kernel")]
    )
    optimiser.build(variables)
    return optimiser
