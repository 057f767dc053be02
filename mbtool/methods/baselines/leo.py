"""Latent embedding optimisation (Rusu et al. 2019)."""

import math

import numpy as np
import tensorflow as tf

from mbtool.episode import Episode, Examples
from mbtool.methods.base.adaptive import AdaptiveMethod
from mbtool.methods.base.contract import Losses, Posterior
from mbtool.methods.base.inner_loop import descend
from mbtool.nets import classes
from mbtool.nets.learner import Task
from mbtool.nets.randomness import Randomness
from mbtool.nets.weights import Weights
from mbtool.settings.recipe import LeoSettings

RELATION_LAYERS = 3
LEAST_DEVIATION = 1e-6


class Leo(AdaptiveMethod):
    """LEO draws samples and applies dropout only in training."""

    def build(self) -> None:
        super().build()
        self.settings: LeoSettings = self.recipe.leo
        self.width = self.learner.shapes["head/kernel"][0]
        latents, variables = self.settings.latents, self.variables
        variables.add_kernel("encoder/kernel", (self.width, latents))
        for layer in range(RELATION_LAYERS):
            variables.add_kernel(f"relation/layer{layer}/kernel", (2 * latents, 2 * latents))
        gain = math.sqrt(2 * latents / (latents + 2 * self.width))  # this gives Glorot's scale
        variables.add_kernel("decoder/kernel", (latents, 2 * self.width), gain)
        variables.add("step_sizes/latent", np.full(latents, self.inner.step_size))
        variables.add("step_sizes/tuning", np.full((self.width, 1), self.settings.tuning_step_size))

    def adapt(self, support: Examples, seed: tf.Tensor, samples: int) -> Posterior:
        task = self.learner.begin(self.variables.read(), support)
        return self.point_estimate(self._learn(task, random=None)[0], task)

    def episode_loss(self, episode: Episode, seed: tf.Tensor, progress: tf.Tensor) -> Losses:
        weights, random, settings = self.variables.read(), Randomness(seed), self.settings
        task = self.learner.begin(weights, episode.support)
        head, kl, drift = self._learn(task, random)
        asked = self.learner.encode(weights | task.context, episode.query.inputs)
        logits = self.learner.outputs(weights | head, self._dropped(asked, random))
        nll = tf.reduce_mean(self.likelihood.nll(logits, episode.query.targets))
        rows = classes.unit(weights["decoder/kernel"])
        overlaps = tf.matmul(rows, rows, transpose_b=True) - np.eye(settings.latents)
        penalties = settings.kl_weight * kl + settings.encoder_penalty * drift
        penalties += settings.orthogonality_penalty * tf.reduce_mean(overlaps**2)
        return Losses({"loss": nll + penalties}, {"nll": nll, "kl": kl})

    def _learn(self, task: Task, random: Randomness | None) -> tuple[Weights, tf.Tensor, tf.Tensor]:
        """Take gradient steps on each class's code, and then on the head that it decodes to.

        It returns the head, the codes' KL, and the mean squared distance that the codes moved.
        """
        weights, (features, labels) = self.variables.read(), task.support
        ways = tf.cast(classes.ways_of(labels), features.dtype)
        mean, deviation = _gaussian(
            self._codes(weights, self._dropped(features, random), labels), 0
        )
        first = _drawn(mean, deviation, random)
        kl = tf.reduce_mean((mean**2 + deviation**2 - 1) / 2 - tf.math.log(deviation))

        def decoded(codes: tf.Tensor) -> tf.Tensor:
            spread = tf.sqrt(2 / (self.width + ways))
            rows = _drawn(*_gaussian(codes @ weights["decoder/kernel"], spread), random)
            prototypes = task.initial["head/kernel"] if self.settings.from_prototypes else 0
            return prototypes + tf.transpose(rows)

        def head(kernel: tf.Tensor) -> Weights:
            bias = task.initial["head/bias"]
            return {"head/kernel": kernel, "head/bias": bias * float(self.settings.from_prototypes)}

        def loss(kernel: tf.Tensor) -> tf.Tensor:
            """The sum of the classes' mean losses."""
            noisy = task._replace(support=Examples(self._dropped(features, random), labels))
            losses = self.learner.support_losses(weights | head(kernel), noisy, self.likelihood.nll)
            return ways * tf.reduce_sum(losses * classes.balanced_shares(labels))

        schedule = [weights["step_sizes/latent"]] * self.inner.steps
        codes = descend(first, lambda each: loss(decoded(each)), schedule, self.inner.clip or None)
        schedule = [weights["step_sizes/tuning"]] * self.settings.tuning_steps
        drift = tf.reduce_mean((tf.stop_gradient(codes) - first) ** 2)
        return head(descend(decoded(codes), loss, schedule)), kl, drift

    def _codes(self, weights: Weights, features: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        """[ways, 2 x latents]: the relation network's mean over a class's pairs of examples."""
        encoded = features @ weights["encoder/kernel"]
        own, other = (encoded @ half for half in tf.split(weights["relation/layer0/kernel"], 2))
        pairs = own[:, None] + other
        for layer in range(1, RELATION_LAYERS):
            pairs = tf.tensordot(tf.nn.relu(pairs), weights[f"relation/layer{layer}/kernel"], 1)
        by_example = tf.reduce_sum(pairs * classes.balanced_shares(labels)[:, None], axis=1)
        return classes.class_means(by_example, labels)

    def _dropped(self, features: tf.Tensor, random: Randomness | None) -> tf.Tensor:
        if not random:
            return features
        kept = 1 - self.settings.dropout
        return features * random.coins(kept, tf.shape(features)[0], self.width) / kept


def _gaussian(outputs: tf.Tensor, usual: tf.Tensor | float) -> tuple[tf.Tensor, tf.Tensor]:
    """Split the outputs into a mean and a deviation. An output of 0 gives the `usual` deviation."""
    mean, raw = tf.split(outputs, 2, axis=1)
    return mean, tf.maximum(tf.exp(raw) - 1 + usual, LEAST_DEVIATION)


def _drawn(mean: tf.Tensor, deviation: tf.Tensor, random: Randomness | None) -> tf.Tensor:
    return mean + deviation * random.normal(tf.shape(mean)[0], mean.shape[1]) if random else mean
