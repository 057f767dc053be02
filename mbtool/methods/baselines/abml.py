"""Amortized Bayesian meta-learning (Ravi and Beatson 2019)."""

import math

import tensorflow as tf

from mbtool.episode import Episode, Examples
from mbtool.methods.base.adaptive import AdaptiveMethod
from mbtool.methods.base.contract import Losses, Posterior
from mbtool.methods.base.distortions import joined
from mbtool.methods.base.gaussians import Gaussians
from mbtool.nets import classes
from mbtool.nets.learner import Task
from mbtool.nets.randomness import Randomness
from mbtool.settings.recipe import GaussianWeights

PRECISION_SHAPE, PRECISION_RATE = 2.0, 0.2  # of the Gamma hyperprior


class Abml(AdaptiveMethod):
    def build(self) -> None:
        super().build()
        self.settings: GaussianWeights = self.recipe.gaussian
        self.add_per_weight("log_deviations", math.log(self.settings.deviation))

    def fit(
        self, support: Examples, random: Randomness, samples: int
    ) -> tuple[Task, Gaussians, Gaussians]:
        """Return the task, the prior p and the posterior q.

        q starts at p, and takes gradient steps on E_q[NLL] + KL[q || p], per example.
        """
        weights = self.variables.read()
        task = self.learner.begin(weights, support)
        spreads = self.per_weight(weights, "log_deviations")
        prior = Gaussians(task.initial, {n: spreads[n] + 0 * w for n, w in task.initial.items()})
        support_loss, examples = self.support_loss(weights, task), classes.count(support.targets)

        def free_energy(q: Gaussians) -> tf.Tensor:
            nll = tf.reduce_sum(
                self.learner.over_samples(support_loss, q.at(q.noise(random, samples)))
            )
            return nll / max(samples, 1) + self.settings.kl_weight * q.kl(prior) / examples

        return task, prior, self.descend(prior, free_energy)

    def adapt(self, support: Examples, seed: tf.Tensor, samples: int) -> Posterior:
        random = Randomness(seed)
        task, _, q = self.fit(support, random, self.settings.inner_samples if samples else 0)
        return self.sampled_estimate(q.at(q.noise(random, samples)), task)

    def episode_loss(self, episode: Episode, seed: tf.Tensor, progress: tf.Tensor) -> Losses:
        """The loss is the free energy of the support set and the queries, plus the hyperprior."""
        random, settings, both = Randomness(seed), self.settings, joined(*episode)
        task, prior, q = self.fit(episode.support, random, settings.inner_samples)
        posterior = self.sampled_estimate(q.at(q.noise(random, settings.outer_samples)), task)
        nll = tf.reduce_sum(self.sample_nlls(posterior, both)) / settings.outer_samples
        kl, examples = q.kl(prior), classes.count(both.targets)
        loss = nll + settings.kl_weight * kl + settings.hyperprior_weight * _hyperprior(prior)
        return Losses({"loss": loss / examples}, {"nll": nll / examples, "kl": kl})


def _hyperprior(prior: Gaussians) -> tf.Tensor:
    """-log N(mean; 0, 1) - log Gamma(precision), less a constant."""
    total = 0
    for name, mean in prior.means.items():
        log_precision = -2 * prior.log_deviations[name]
        gamma = PRECISION_RATE * tf.exp(log_precision) - (PRECISION_SHAPE - 1) * log_precision
        total += tf.reduce_sum(mean * mean / 2 + gamma)
    return total
