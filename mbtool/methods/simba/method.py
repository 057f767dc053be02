"""SImBa: statistical implicit Bayesian meta-learning ("PAC-Bayes Few-Shot Meta-Learning")."""

from functools import partial
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from mbtool.episode import Episode, Examples
from mbtool.methods.base.adaptive import LOG_WEIGHTS, AdaptiveMethod
from mbtool.methods.base.contract import Group, Losses, Posterior
from mbtool.methods.simba.implicit import (
    Generator,
    build_discriminator,
    discriminator_loss,
    estimated_kl,
)
from mbtool.nets.adapted_mlp import AdaptedMlp, Step, ready_to_adapt, weight_names
from mbtool.nets.classes import count, ways_of
from mbtool.nets.learner import Task
from mbtool.nets.randomness import Randomness
from mbtool.nets.weights import Weights
from mbtool.settings.recipe import SimbaSettings

FIRST_POWER = 0.2  # the initial power of the likelihood in a sample's weight


class Fitted(NamedTuple):
    generator: AdaptedMlp  # lambda_i
    discriminator: AdaptedMlp  # omega_i


class Simba(AdaptiveMethod):
    def build(self) -> None:
        super().build()
        self.settings: SimbaSettings = self.recipe.simba
        self.generator = Generator(self.settings, self.learner.shapes, self.variables)
        self.discriminator = build_discriminator(
            self.settings, sum(self.generator.sizes), self.variables
        )
        if self.settings.weigh_samples:
            self.variables.add("weighing/log_power", np.log(FIRST_POWER))
        if self.settings.learned_steps:
            self.variables.add("step_sizes/log_per_step", np.zeros(self.inner.steps))
            for name in weight_names(self.generator.adapted_layers):
                shape = self.variables.by_name[name].shape
                first = self.settings.kernel_step if name.endswith("/kernel") else 1
                self.variables.add(f"step_sizes/{name}/log_factor", np.full(shape, np.log(first)))

    def fit(
        self,
        weights: Weights,
        task: Task,
        random: Randomness,
        progress: tf.Tensor,
        noise_rows: tf.Tensor | int,
    ) -> Fitted:
        """Lines 5 to 10 of Algorithm 1, for several steps."""
        settings, rows = self.settings, self._rows(task)
        # Learned step sizes and clipping act on single weights, which the factored form lacks.
        factored = not (settings.learned_steps or self.inner.clip)
        generator, discriminator = (
            ready_to_adapt(mlp, weights, layers, rows, factored)
            for mlp, layers in (
                (self.generator.mlp, self.generator.adapted_layers),
                (self.discriminator, self.discriminator.layers),
            )
        )

        def noise(samples: int) -> tf.Tensor:
            return _for_each(rows, self.generator.noise(noise_rows, samples, random))

        inner_noise = noise(settings.inner_samples)
        discriminator_noise = noise(settings.discriminator_samples)
        prior = generator(discriminator_noise)

        def free_energy(discriminator: AdaptedMlp | None, generated: tf.Tensor) -> tf.Tensor:
            """Equation 13."""
            draws = self.generator.learner_weights(task.initial, generated)
            losses = self._support_losses(weights, task, draws)
            kl = estimated_kl(discriminator(generated)) if discriminator else 0
            return settings.kl_weight * kl + tf.reduce_sum(losses) / settings.inner_samples

        for number in range(self.inner.steps):
            # At the first step the posterior is the prior, and the KL is exactly 0.
            # Without fresh noise, the steps would fit only the same few samples.
            if number and settings.fresh_noise:
                inner_noise = noise(settings.inner_samples)
            energy = partial(free_energy, discriminator if number else None)
            step = self._step(weights, task, number, progress)
            generator = generator.stepped(inner_noise, energy, step)
            discriminator = discriminator.stepped(
                tf.concat([prior, generator(discriminator_noise)], axis=1),
                discriminator_loss,
                Step(settings.discriminator_step_size, step.second_order),
            )
        return Fitted(generator, discriminator)

    def adapt(self, support: Examples, seed: tf.Tensor, samples: int) -> Posterior:
        """Adapt the generator, and draw weights from it.

        With `samples=0` it adapts on fixed noise, the same for each class, and predicts from the
        mean noise.
        """
        weights = self.variables.read()
        task = self.learner.begin(weights, support)
        random = Randomness(seed if samples else tf.zeros_like(seed))
        noise_rows = self._rows(task) if samples else 1
        fitted = self.fit(weights, task, random, tf.ones([], keras.config.floatx()), noise_rows)
        noise = self.generator.noise(noise_rows, samples or 1, random)
        noise = _for_each(self._rows(task), noise if samples else 0 * noise)
        return self._posterior(task, fitted, fitted.generator(noise))

    def episode_loss(self, episode: Episode, seed: tf.Tensor, progress: tf.Tensor) -> Losses:
        """Lines 11 to 13 of Algorithm 1."""
        weights, random, settings = self.variables.read(), Randomness(seed), self.settings
        if settings.input_dropout:
            episode = Episode(*(_dropped(x, settings.input_dropout, random) for x in episode))
        task = self.learner.begin(weights, episode.support)
        rows = self._rows(task)
        fitted = self.fit(weights, task, random, progress, rows)
        noise = self.generator.noise(rows, settings.outer_samples, random)
        posterior = self._posterior(task, fitted, fitted.generator(noise))
        nll = (
            self.query_nll(posterior, episode.query)
            if settings.objective == "log-of-mean"
            else self._gibbs_nll(posterior, episode.query)
        )
        queries = tf.cast(tf.size(episode.query.targets), nll.dtype)
        tasks = self.recipe.training.tasks_per_step
        bound = nll + complexity(
            settings.kl_weight * posterior["kl"], queries, tasks, settings.delta
        )
        noise = self.generator.noise(rows, settings.discriminator_samples, random)
        both = tf.concat([self.generator.mlp(weights, noise), fitted.generator(noise)], axis=1)
        return Losses(
            {"loss": bound, "discriminator": discriminator_loss(fitted.discriminator(both))},
            {"nll": nll, "kl": posterior["kl"]},
        )

    def bound_terms(self, posterior: Posterior, query: Examples) -> dict[str, tf.Tensor]:
        return {"gibbs_nll": self._gibbs_nll(posterior, query), "kl": posterior["kl"]}

    def groups(self, trained: dict[str, keras.Variable]) -> dict[str, Group]:
        discriminator = {
            name: trained.pop(name) for name in weight_names(self.discriminator.layers)
        }
        return super().groups(trained) | {
            "discriminator": Group(discriminator, self.settings.discriminator_optimiser)
        }

    def _posterior(self, task: Task, fitted: Fitted, generated: tf.Tensor) -> Posterior:
        draws = self.generator.learner_weights(task.initial, generated)
        # A KL is never negative, though its estimate can be.
        kl = tf.nn.relu(estimated_kl(fitted.discriminator(generated)))
        posterior = self.sampled_estimate(draws, task) | {"kl": kl}
        if self.settings.weigh_samples:
            posterior[LOG_WEIGHTS] = self._log_weights(task, draws)
        return posterior

    def _log_weights(self, task: Task, draws: Weights) -> tf.Tensor:
        """Weigh each sample by a learned power of the support set's likelihood under it.

        Gradient steps leave some samples at a poor optimum, such as a line through a sinusoid.
        """
        weights = self.variables.read()
        losses = self._support_losses(weights, task, draws)
        return tf.nn.log_softmax(-tf.exp(weights["weighing/log_power"]) * tf.reduce_sum(losses, 1))

    def _support_losses(self, weights: Weights, task: Task, draws: Weights) -> tf.Tensor:
        """[samples, support]"""
        return self.learner.over_samples(
            lambda each: self.learner.support_losses(weights | each, task, self.likelihood.nll),
            draws,
        )

    def _gibbs_nll(self, posterior: Posterior, query: Examples) -> tf.Tensor:
        """The expected NLL of one sample, as in equation 4."""
        each = tf.reduce_mean(self.sample_nlls(posterior, query), axis=1)
        if LOG_WEIGHTS in posterior:
            return tf.reduce_sum(tf.exp(posterior[LOG_WEIGHTS]) * each)
        return tf.reduce_mean(each)

    def _rows(self, task: Task) -> tf.Tensor | int:
        return ways_of(task.support.targets) if self.learner.class_by_class else 1

    def _step(self, weights: Weights, task: Task, number: int, progress: tf.Tensor) -> Step:
        """Set up one step on equation 13 per example. On its sum, the paper's rates diverge."""
        size = self.inner.step_size * self.likelihood.step_scale() / count(task.support.targets)
        second_order = self.settings.second_order == "all" or number == 0
        if not self.settings.learned_steps:
            return Step(size, second_order, self._clip(progress))
        per_step = weights["step_sizes/log_per_step"]
        if trained := per_step.shape[0]:  # steps beyond those of training repeat the last
            size *= tf.exp(per_step[min(number, trained - 1)])
        factors = {
            name: tf.exp(weights[f"step_sizes/{name}/log_factor"])
            for name in weight_names(self.generator.adapted_layers)
        }
        return Step(size, second_order, self._clip(progress), factors)

    def _clip(self, progress: tf.Tensor) -> tf.Tensor | float | None:
        """Return the limit on inner gradients, which lifts over the first `clipped_tasks` tasks.

        This follows appendix B, which clips only early in training.
        """
        if not (self.inner.clip and self.settings.clipped_tasks):
            return self.inner.clip or None
        training = self.recipe.training
        tasks = training.steps * self.recipe.meta_training_share * training.tasks_per_step
        return self.inner.clip / tf.maximum(
            1 - progress * tasks / self.settings.clipped_tasks, 1e-20
        )


def _for_each(rows: tf.Tensor | int, noise: tf.Tensor) -> tf.Tensor:
    """Repeat one row of noise for every row, so that each gets a gradient of its own."""
    return noise + tf.zeros([rows, 1, 1], noise.dtype)


def _dropped(examples: Examples, rate: float, random: Randomness) -> Examples:
    kept = random.coins(1 - rate, *tf.unstack(tf.shape(examples.inputs)))
    return Examples(examples.inputs * kept / (1 - rate), examples.targets)


def complexity(kl: tf.Tensor, queries: tf.Tensor, tasks: int, delta: float) -> tf.Tensor:
    """The second term of equation 5: sqrt((KL + log(m T / delta)) / (2 (m - 1)))."""
    return tf.sqrt((kl + tf.math.log(queries * tasks / delta)) / (2 * tf.maximum(queries - 1, 1)))
