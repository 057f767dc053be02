"""SImBa: statistical implicit Bayesian meta-learning ("PAC-Bayes Few-Shot Meta-Learning")."""

from functools import partial
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from mbtool.episode import Episode, Examples
from mbtool.methods.adaptive import AdaptiveMethod, predictive_nll
from mbtool.methods.contract import Group, Losses, Posterior
from mbtool.methods.implicit import Discriminator, Generator, copies
from mbtool.methods.inner_loop import descend
from mbtool.nets.classes import count, ways_of
from mbtool.nets.learner import Task
from mbtool.nets.randomness import Randomness
from mbtool.nets.weights import Weights


class Fitted(NamedTuple):
    generator: Weights  # lambda_i
    discriminator: Weights  # omega_i


class Simba(AdaptiveMethod):
    def build(self) -> None:
        super().build()
        assert self.recipe.simba
        self.settings = self.recipe.simba
        self.generator = Generator(self.settings, self.learner.shapes, self.variables)
        self.discriminator = Discriminator(self.settings, sum(self.generator.sizes), self.variables)
        if self.settings.learned_steps:
            self.variables.add("step_sizes/log_per_step", np.zeros(self.inner.steps))
            for name in self.generator.adapted:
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
        generator = copies(weights, self.generator.adapted, rows)
        discriminator = copies(weights, self.discriminator.adapted, rows)
        inner_noise = self.generator.noise(noise_rows, settings.inner_samples, random)
        judged_noise = self.generator.noise(noise_rows, settings.discriminator_samples, random)
        prior = self.generator.mlp(weights | generator, judged_noise)
        judge_step = dict.fromkeys(discriminator, settings.discriminator_step_size)

        def free_energy(judge: Weights | None, adapted: Weights) -> tf.Tensor:
            """Equation 13."""
            generated = self.generator.mlp(weights | adapted, inner_noise)
            losses = self.learner.over_samples(
                lambda each: self.learner.support_losses(weights | each, task, self.likelihood.nll),
                self.generator.learner_weights(task.initial, generated),
            )
            kl = self.discriminator.kl(judge, generated) if judge else 0
            return settings.kl_weight * kl + tf.reduce_sum(losses) / settings.inner_samples

        for step in range(self.inner.steps):
            # At the first step the posterior is the prior, and the KL is exactly 0.
            energy = partial(free_energy, discriminator if step else None)
            step_sizes = self._step_sizes(weights, task, step)
            generator = descend(generator, energy, [step_sizes], self._clip(progress))
            posterior = self.generator.mlp(weights | generator, judged_noise)
            judge_loss = partial(self.discriminator.loss, prior=prior, posterior=posterior)
            discriminator = descend(discriminator, judge_loss, [judge_step])
        return Fitted(generator, discriminator)

    def adapt(self, support: Examples, seed: tf.Tensor, samples: int) -> Posterior:
        """Naive predicts from the mean noise. It adapts on fixed noise, the same for each class."""
        weights = self.variables.read()
        task = self.learner.begin(weights, support)
        random = Randomness(seed if samples else tf.zeros_like(seed))
        noise_rows = self._rows(task) if samples else 1
        fitted = self.fit(weights, task, random, tf.ones([], keras.config.floatx()), noise_rows)
        noise = self.generator.noise(noise_rows, samples or 1, random)
        generated = self.generator.mlp(weights | fitted.generator, noise if samples else 0 * noise)
        return self._posterior(task, fitted, generated)

    def episode_loss(self, episode: Episode, seed: tf.Tensor, progress: tf.Tensor) -> Losses:
        """Lines 11 to 13."""
        weights, random, settings = self.variables.read(), Randomness(seed), self.settings
        task = self.learner.begin(weights, episode.support)
        rows = self._rows(task)
        fitted = self.fit(weights, task, random, progress, rows)
        adapted = weights | fitted.generator
        noise = self.generator.noise(rows, settings.outer_samples, random)
        posterior = self._posterior(task, fitted, self.generator.mlp(adapted, noise))
        nlls = self.sample_nlls(posterior, episode.query)
        nll = predictive_nll(nlls) if settings.objective == "log-of-mean" else tf.reduce_mean(nlls)
        queries = tf.cast(tf.size(episode.query.targets), nll.dtype)
        tasks = self.recipe.training.tasks_per_step
        bound = nll + complexity(
            settings.kl_weight * posterior["kl"], queries, tasks, settings.delta
        )
        noise = self.generator.noise(rows, settings.discriminator_samples, random)
        judge_loss = self.discriminator.loss(
            fitted.discriminator,
            self.generator.mlp(weights, noise),
            self.generator.mlp(adapted, noise),
        )
        return Losses(
            {"loss": bound, "discriminator": judge_loss}, {"nll": nll, "kl": posterior["kl"]}
        )

    def bound_terms(self, posterior: Posterior, query: Examples) -> dict[str, tf.Tensor]:
        return {
            "gibbs_nll": tf.reduce_mean(self.sample_nlls(posterior, query)),
            "kl": posterior["kl"],
        }

    def groups(self, trained: dict[str, keras.Variable]) -> dict[str, Group]:
        judge = {name: trained.pop(name) for name in self.discriminator.adapted}
        return super().groups(trained) | {
            "discriminator": Group(judge, self.settings.discriminator_optimiser)
        }

    def _posterior(self, task: Task, fitted: Fitted, generated: tf.Tensor) -> Posterior:
        draws = self.generator.learner_weights(task.initial, generated)
        # A KL is never negative, though its estimate can be.
        kl = tf.nn.relu(self.discriminator.kl(fitted.discriminator, generated))
        return self.sampled_estimate(draws, task) | {"kl": kl}

    def _rows(self, task: Task) -> tf.Tensor | int:
        return ways_of(task.support.targets) if self.learner.class_by_class else 1

    def _step_sizes(self, weights: Weights, task: Task, step: int) -> Weights:
        """They are for equation 13 per example: on its sum, the paper's own rates diverge."""
        examples = count(task.support.targets)
        size = self.inner.step_size * self.likelihood.step_scale() / examples
        if not self.settings.learned_steps:
            return dict.fromkeys(self.generator.adapted, size)
        size *= tf.exp(weights["step_sizes/log_per_step"][step])
        return {
            name: size * tf.exp(weights[f"step_sizes/{name}/log_factor"])
            for name in self.generator.adapted
        }

    def _clip(self, progress: tf.Tensor) -> tf.Tensor | float | None:
        """Appendix B: the limit grows without bound as the clipped tasks are used up."""
        if not (self.inner.clip and self.settings.clipped_tasks):
            return self.inner.clip or None
        training = self.recipe.training
        tasks = training.steps * self.recipe.meta_training_share * training.tasks_per_step
        return self.inner.clip / tf.maximum(
            1 - progress * tasks / self.settings.clipped_tasks, 1e-20
        )


def complexity(kl: tf.Tensor, queries: tf.Tensor, tasks: int, delta: float) -> tf.Tensor:
    """The second term of equation 5: sqrt((KL + log(m T / delta)) / (2 (m - 1)))."""
    return tf.sqrt((kl + tf.math.log(queries * tasks / delta)) / (2 * tf.maximum(queries - 1, 1)))
