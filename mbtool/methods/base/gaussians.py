"""A diagonal Gaussian over a learner's weights."""

from typing import NamedTuple

import tensorflow as tf

from mbtool.nets.randomness import Randomness
from mbtool.nets.weights import Weights


class Gaussians(NamedTuple):
    means: Weights
    log_deviations: Weights

    def noise(self, random: Randomness, samples: int) -> Weights:
        """Draw standard normal noise along a new first axis. `samples=0` gives one set of zeros."""
        if not samples:
            return {name: tf.zeros_like(mean)[None] for name, mean in self.means.items()}
        return {
            name: tf.ensure_shape(
                random.normal(samples, *tf.unstack(tf.shape(mean))), [samples, *mean.shape]
            )
            for name, mean in self.means.items()
        }

    def at(self, noise: Weights) -> Weights:
        return {
            name: mean + tf.exp(self.log_deviations[name]) * noise[name]
            for name, mean in self.means.items()
        }

    def kl(self, prior: "Gaussians") -> tf.Tensor:
        total = 0
        for name, mean in self.means.items():
            log_ratio = self.log_deviations[name] - prior.log_deviations[name]
            shift = (mean - prior.means[name]) * tf.exp(-prior.log_deviations[name])
            total += tf.reduce_sum((tf.exp(2 * log_ratio) + shift * shift - 1) / 2 - log_ratio)
        return total
