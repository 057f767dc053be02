"""Bayesian MAML (Yoon et al. 2018): an ensemble that adapts by Stein variational gradients."""

import math

import numpy as np
import tensorflow as tf

from mbtool.episode import Episode, Examples
from mbtool.methods.base.adaptive import AdaptiveMethod
from mbtool.methods.base.contract import Losses, Posterior
from mbtool.methods.base.distortions import joined
from mbtool.nets import classes
from mbtool.nets.learner import Task
from mbtool.nets.weights import Weights
from mbtool.settings.recipe import BmamlSettings


class Bmaml(AdaptiveMethod):
    def build(self) -> None:
        super().build()
        self.settings: BmamlSettings = self.recipe.bmaml
        for name, shape in self.learner.tied_shapes.items():
            self.variables.add(
                f"particles/{name}/values", np.zeros([self.settings.particles, *shape])
            )
            self.variables.randomise(f"particles/{name}/values", self.settings.spread)

    def adapt(self, support: Examples, seed: tf.Tensor, samples: int) -> Posterior:
        """Adapt the particles. They serve as the samples, so `seed` and `samples` are unused."""
        task, particles = self._chasers(support)
        return self.sampled_estimate(particles, task)

    def episode_loss(self, episode: Episode, seed: tf.Tensor, progress: tf.Tensor) -> Losses:
        """Compute the queries' NLL, and with the `chaser` loss add the chasers' lag.

        Chasers are the particles after adapting to the support set. Their leaders take further
        steps on the support set and the queries, and the lag is the squared distance between them.
        """
        task, chasers = self._chasers(episode.support)
        outputs = self.sample_outputs(self.sampled_estimate(chasers, task), episode.query.inputs)
        diagnostics = {
            "particle_distance": tf.sqrt(_mean_over_pairs(squared_distances(chasers))),
            "output_spread": tf.reduce_mean(tf.math.reduce_std(outputs, axis=0)),
        }
        # The NLL then trains only the noise level, if one is fitted.
        if self.settings.loss == "chaser":
            outputs = tf.stop_gradient(outputs)
        loss = -tf.reduce_mean(self.likelihood.mixture(outputs).log_prob(episode.query.targets))
        if self.settings.loss == "chaser":
            both = self.learner.begin(self.variables.read(), joined(*episode))
            leaders = self._stein_steps(chasers, both, self.settings.leader_steps)
            gaps = [chasers[name] - tf.stop_gradient(leaders[name]) for name in chasers]
            loss += tf.add_n([tf.reduce_sum(gap * gap) for gap in gaps])
        return Losses({"loss": loss}, diagnostics)

    def _chasers(self, support: Examples) -> tuple[Task, Weights]:
        weights = self.variables.read()
        task, own = self.learner.begin(weights, support), self.per_weight(weights, "particles")
        # A head that is built class by class shares a particle's offset among its classes. Adding
        # it would change no answer, so it scales their weights instead.
        start = {
            name: each + own[name] * (each if self.learner.class_by_class else 1)
            for name, each in task.initial.items()
        }
        return task, self._stein_steps(start, task, self.inner.steps)

    def _stein_steps(self, particles: Weights, task: Task, steps: int) -> Weights:
        """Move the particles towards the posterior, by steps on its log density per example."""
        loss = self.support_loss(self.variables.read(), task)
        examples = classes.count(task.support.targets)
        size = self.inner.step_size * self.likelihood.step_scale() / examples
        for _ in range(steps):
            particles = tf.nest.map_structure(tf.identity, particles)
            with tf.GradientTape(watch_accessed_variables=False) as tape:
                tape.watch(particles)
                nll = examples * tf.reduce_sum(self.learner.over_samples(loss, particles))
            gradients = tape.gradient(nll, particles, unconnected_gradients="zero")
            precision = self.settings.prior_precision
            scores = {n: -gradients[n] - precision * each for n, each in particles.items()}
            moves = stein_direction(particles, scores)
            if clip := self.inner.clip:
                limit = clip * examples
                moves = {n: tf.clip_by_value(each, -limit, limit) for n, each in moves.items()}
            particles = {n: particles[n] + size * self.step_size_share(n) * moves[n] for n in moves}
        return particles


def stein_direction(particles: Weights, scores: Weights) -> Weights:
    """mean_j [k(x_j, x) score_j + grad_j k(x_j, x)], for k = exp(-|x_j - x|^2 / h)."""
    distances = squared_distances(particles)
    count = distances.shape[0]
    bandwidth = _mean_over_pairs(distances) / math.log(count + 1) + 1e-8
    kernel = tf.exp(-distances / bandwidth)
    repulsion = 2 / bandwidth * (tf.linalg.diag(tf.reduce_sum(kernel, axis=1)) - kernel)
    return {
        name: tf.reshape(kernel @ _rows(scores[name]) + repulsion @ _rows(each), tf.shape(each))
        / count
        for name, each in particles.items()
    }


def squared_distances(particles: Weights) -> tf.Tensor:
    """[particles, particles]"""
    rows = tf.concat([_rows(each) for each in particles.values()], axis=1)
    rows -= tf.reduce_mean(rows, axis=0)
    squares = tf.reduce_sum(rows * rows, axis=1)
    return squares[:, None] + squares - 2 * tf.matmul(rows, rows, transpose_b=True)


def _mean_over_pairs(distances: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(distances) / (distances.shape[0] * (distances.shape[0] - 1))


def _rows(stacked: tf.Tensor) -> tf.Tensor:
    return tf.reshape(stacked, [stacked.shape[0], -1])
