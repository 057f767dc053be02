"""PLATIPUS: probabilistic model-agnostic meta-learning (Finn, Xu and Levine 2018)."""

import math

import tensorflow as tf

from mbtool.episode import Episode, Examples
from mbtool.methods.base.adaptive import AdaptiveMethod, as_posterior
from mbtool.methods.base.contract import Losses, Posterior
from mbtool.methods.base.gaussians import Gaussians
from mbtool.methods.base.inner_loop import Loss, descend
from mbtool.nets import classes
from mbtool.nets.learner import Task
from mbtool.nets.randomness import Randomness
from mbtool.nets.weights import Weights
from mbtool.settings.recipe import GaussianWeights

FIRST_MEAN_STEP = 0.1  # in inner step sizes


class Platipus(AdaptiveMethod):
    def build(self) -> None:
        super().build()
        self.settings: GaussianWeights = self.recipe.gaussian
        for role in ("prior", "posterior"):
            self.add_per_weight(f"{role}/log_deviations", math.log(self.settings.deviation))
            self.add_per_weight(f"{role}/step_sizes", FIRST_MEAN_STEP * self.inner.step_size)

    def belief(self, role: str, weights: Weights, task: Task, loss: Loss) -> Gaussians:
        """Return N(mu - gamma grad L(mu), v) over the initial weights. Gamma and v are learned."""
        gamma = self.per_weight(weights, f"{role}/step_sizes")
        means = descend(task.initial, loss, [gamma], self.inner.clip or None)
        return Gaussians(means, self.per_weight(weights, f"{role}/log_deviations"))

    def adapt(self, support: Examples, seed: tf.Tensor, samples: int) -> Posterior:
        """Algorithm 2: MAML's steps, from samples of a prior that has seen the support set."""
        weights = self.variables.read()
        task = self.learner.begin(weights, support)
        loss = self.support_loss(weights, task)
        return self._adapted(self.belief("prior", weights, task, loss), task, loss, seed, samples)

    def episode_loss(self, episode: Episode, seed: tf.Tensor, progress: tf.Tensor) -> Losses:
        """Algorithm 1: sample from a posterior that has seen the queries, and penalise its KL."""
        weights, (support, query), settings = self.variables.read(), episode, self.settings
        task = self.learner.begin(weights, support)
        loss = self.support_loss(weights, task)

        def query_loss(initial: Weights) -> tf.Tensor:
            return self.query_nll(self.point_estimate(initial, task), query)

        q = self.belief("posterior", weights, task, query_loss)
        posterior = self._adapted(q, task, loss, seed, settings.outer_samples)
        nll = tf.reduce_mean(self.sample_nlls(posterior, query))
        kl = q.kl(self.belief("prior", weights, task, loss))
        total = nll + settings.kl_weight * kl / classes.count(query.targets)
        return Losses({"loss": total}, {"nll": nll, "kl": kl})

    def _adapted(
        self, belief: Gaussians, task: Task, loss: Loss, seed: tf.Tensor, samples: int
    ) -> Posterior:
        def adapted(initial: Weights) -> Weights:
            return self.learner.finish(self.descend(initial, loss), task)

        draws = belief.at(belief.noise(Randomness(seed), samples))
        return as_posterior(task, self.learner.over_samples(adapted, draws))
