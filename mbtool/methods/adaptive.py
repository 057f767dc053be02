"""The base of methods whose posterior is one or more adapted copies of a learner."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf
import tensorflow_probability as tfp

from mbtool.episode import Episode, Examples
from mbtool.methods.contract import Group, Losses, Method, Phase, Posterior
from mbtool.methods.distortions import shift_task
from mbtool.methods.warm_start import warm_start_phase
from mbtool.nets.learners import Task, build_learner
from mbtool.nets.randomness import Randomness
from mbtool.nets.weights import Weights

SAMPLED = "sampled/"  # marks the tensors of a posterior whose first axis is the samples


class AdaptiveMethod(Method):
    """A subclass gives `adapt`, and `episode_loss` if that is more than the queries' NLL."""

    def build(self) -> None:
        network, warm_start = self.recipe.network, self.recipe.warm_start
        self.learner = build_learner(network, self.inputs, self.variables, self.episodes.ways)
        self.warm_start = warm_start_phase(
            warm_start, self.learner.net, self.inputs, self.variables
        )

    def predict(self, posterior: Posterior, inputs: tf.Tensor) -> tfp.distributions.Distribution:
        return self.likelihood.mixture(self._per_sample(self.learner.outputs, posterior, inputs))

    def embed(self, posterior: Posterior, inputs: tf.Tensor) -> tf.Tensor:
        return tf.reduce_mean(self._per_sample(self.learner.embed, posterior, inputs), axis=0)

    def episode_loss(self, episode: Episode, seed: tf.Tensor) -> Losses:
        posterior = self.adapt(episode.support, seed, samples=1)
        return Losses({"loss": self.query_nll(posterior, episode.query)}, {})

    def query_nll(self, posterior: Posterior, query: Examples) -> tf.Tensor:
        return -tf.reduce_mean(self.predict(posterior, query.inputs).log_prob(query.targets))

    def phases(self) -> list[Phase]:
        training, share = self.recipe.training, self.warm_start.share

        def loss(episode: Episode, seed: tf.Tensor, progress: tf.Tensor) -> Losses:
            random = Randomness(seed)
            if training.shifted_tasks:
                episode = shift_task(episode, self.inputs, random)
            return self.episode_loss(episode, random.seed())

        # Without a warm start, frozen blocks would stay random.
        frozen = list(self.learner.net.blocks)[: training.frozen_blocks if share else 0]
        left_out = self.variables.under("warm_start/", *(f"{block}/" for block in frozen))
        trained = {
            name: each for name, each in self.variables.by_name.items() if name not in left_out
        }
        group = Group(trained, training.optimiser)
        meta = Phase("meta-training", 1 - share, self.episodes, {"loss": group}, loss)
        return [self.warm_start, meta] if share else [meta]

    def point_estimate(self, adapted: Weights, task: Task) -> Posterior:
        """The posterior of a method that does not sample."""
        finished = self.learner.finish(adapted, task)
        return as_posterior(task, {name: value[None] for name, value in finished.items()})

    def _per_sample(
        self,
        function: Callable[[Weights, tf.Tensor], tf.Tensor],
        posterior: Posterior,
        inputs: tf.Tensor,
    ) -> tf.Tensor:
        weights = self.variables.read() | posterior
        encoded = self.learner.encode(weights, inputs)
        sampled = {
            name.removeprefix(SAMPLED): value
            for name, value in posterior.items()
            if name.startswith(SAMPLED)
        }
        return for_each_sample(lambda adapted: function(weights | adapted, encoded), sampled)


def as_posterior(task: Task, sampled: Weights) -> Posterior:
    return task.context | {SAMPLED + name: value for name, value in sampled.items()}


def for_each_sample(function: Callable[[Any], Any], sampled: Any) -> Any:
    """Map over the first axis of a nest of tensors, and stack the results."""
    first = tf.nest.map_structure(lambda value: value[0], sampled)
    result = function(first)
    if tf.nest.flatten(sampled)[0].shape[0] == 1:  # training: no loop to differentiate through
        return tf.nest.map_structure(lambda value: value[None], result)
    dtypes = tf.nest.map_structure(lambda value: value.dtype, result)
    return tf.map_fn(function, sampled, fn_output_signature=dtypes, parallel_iterations=2)
