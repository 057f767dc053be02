"""Relation networks (Sung et al. 2018)."""

import math

import numpy as np
import tensorflow as tf

from mbtool.episode import Episode, Examples
from mbtool.methods.base.adaptive import AdaptiveMethod
from mbtool.methods.base.contract import Losses, Posterior
from mbtool.nets import classes, kernels
from mbtool.nets.backbones.normalised import (
    Moments,
    add_convolution,
    known_in,
    measured_into,
    normalised,
)
from mbtool.nets.heads.classifiers import ClassLearner
from mbtool.nets.mlp import Mlp
from mbtool.nets.weights import Weights

BLOCKS = ("relation/first", "relation/second")


class Relation(AdaptiveMethod):
    def build(self) -> None:
        super().build()
        assert self.recipe.relation and self.recipe.network
        assert isinstance(self.learner, ClassLearner)
        self.settings, side = self.recipe.relation, self.learner.net.side
        self.map_shape = [side, side, self.learner.net.width // side**2]
        channels, gain = 2 * self.map_shape[-1], self.recipe.network.kernel_gain
        for name in BLOCKS:
            shape = (*[3 if side > 1 else 1] * 2, channels, self.settings.channels)
            add_convolution(self.variables, name, shape, gain, stored_moments=False)
            side, channels = math.ceil(side / 2), self.settings.channels
        self.width = side**2 * channels
        sizes = [self.width, self.settings.hidden, 1]
        self.score = Mlp("relation/score", sizes, "relu", self.variables)
        # As the authors have it: so few units must all start alive.
        self.variables.by_name[f"{self.score.layers[0]}/bias"].assign(np.ones(sizes[1]))

    def adapt(self, support: Examples, seed: tf.Tensor, samples: int) -> Posterior:
        """Each class's mean maps, and the moments of the pairs of those."""
        weights = self.variables.read()
        task = self.learner.begin(weights, support)
        posterior = task.context | {"class_means": classes.class_means(*task.support)}
        self._relate(weights | posterior, posterior["class_means"], measured_into(posterior))
        return posterior

    def sample_outputs(self, posterior: Posterior, inputs: tf.Tensor) -> tf.Tensor:
        """With the authors' loss, a class's probability is its share of the relation scores."""
        logits = self._logits(posterior, inputs)[None]
        return -tf.math.log1p(tf.exp(-logits)) if self.settings.loss == "squares" else logits

    def episode_loss(self, episode: Episode, seed: tf.Tensor, progress: tf.Tensor) -> Losses:
        """The squared error of each relation score, against 1 for the true class and else 0."""
        if self.settings.loss == "nll":
            return super().episode_loss(episode, seed, progress)
        logits = self._logits(self.adapt(episode.support, seed, 0), episode.query.inputs)
        errors = tf.sigmoid(logits) - classes.membership(episode.query.targets)
        return Losses({"loss": tf.reduce_mean(tf.reduce_sum(errors**2, axis=1))}, {})

    def _logits(self, posterior: Posterior, inputs: tf.Tensor) -> tf.Tensor:
        weights = self.variables.read() | posterior
        logits = self._relate(weights, self.embed(posterior, inputs), known_in(posterior))
        return tf.maximum(logits, -80)  # whose exponential is still a float

    def _relate(self, weights: Weights, features: tf.Tensor, moments: Moments) -> tf.Tensor:
        """[examples, ways]. A convolution of two maps side by side is the sum of one of each."""
        ops, ways = kernels.current(), tf.shape(weights["class_means"])[0]

        def activate(name: str, maps: tf.Tensor) -> tf.Tensor:
            pooled = ops.as_maps(ops.max_pool(maps, 2))
            return tf.nn.relu(normalised(weights, name, pooled, moments))

        first, second = (weights[f"{name}/kernel"] for name in BLOCKS)
        asked, known = (
            ops.convolve(tf.reshape(each, [-1, *self.map_shape]), half)
            for each, half in zip(
                (features, weights["class_means"]), tf.split(first, 2, axis=2), strict=True
            )
        )
        rows = [tf.reshape(each, [-1, math.prod(asked.shape[1:])]) for each in (asked, known)]
        pairs = activate(BLOCKS[0], tf.reshape(rows[0][:, None] + rows[1], [-1, *asked.shape[1:]]))
        pairs = activate(BLOCKS[1], ops.convolve(pairs, second))
        return tf.reshape(self.score(weights, tf.reshape(pairs, [-1, self.width])), [-1, ways])
