"""Relation networks (Sung et al. 2018)."""

import math
from functools import partial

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
from mbtool.nets.kernels import Maps
from mbtool.nets.mlp import Mlp
from mbtool.nets.weights import Weights
from mbtool.settings.recipe import Block, RelationSettings

BLOCKS = ("relation/first", "relation/second")


class Relation(AdaptiveMethod):
    def build(self) -> None:
        super().build()
        assert self.recipe.network
        assert isinstance(self.learner, ClassLearner)
        self.settings: RelationSettings = self.recipe.relation
        side = self.learner.net.side
        self.map_shape = [side, side, self.learner.net.width // side**2]
        channels, gain = 2 * self.map_shape[-1], self.recipe.network.kernel_gain
        for name in BLOCKS:
            shape = (*[3 if side > 1 else 1] * 2, channels, self.settings.channels)
            add_convolution(self.variables, name, shape, gain, stored_moments=False)
            side, channels = math.ceil(side / 2), self.settings.channels
        self.width = side**2 * channels
        sizes = [self.width, self.settings.hidden, 1]
        self.score = Mlp("relation/score", sizes, "relu", self.variables)
        # As in the authors' code, the biases start at 1, so that none of these few ReLUs is dead.
        self.variables.by_name[f"{self.score.layers[0]}/bias"].assign(np.ones(sizes[1]))

    def adapt(self, support: Examples, seed: tf.Tensor, samples: int) -> Posterior:
        """Compute each class's mean maps, and measure the normalisation on pairs of those."""
        weights = self.variables.read()
        task = self.learner.begin(weights, support)
        posterior = task.context | {"class_means": classes.class_means(*task.support)}
        self._relate(weights | posterior, posterior["class_means"], measured_into(posterior))
        return posterior | (task.initial if self.settings.from_prototypes else {})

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
        features = self.embed(posterior, inputs)
        logits = self._relate(weights, features, known_in(posterior))
        if self.settings.from_prototypes:
            logits += self.learner.outputs(weights, features)
        return tf.maximum(logits, -80)  # so that exp(-logits) does not overflow

    def _relate(self, weights: Weights, features: tf.Tensor, moments: Moments) -> tf.Tensor:
        """Score every pair of an example and a class, as [examples, ways].

        The convolution of two concatenated maps is the sum of a convolution of each, so each map is
        convolved once, and not once for each pair.
        """
        ops, ways = kernels.current(), tf.shape(weights["class_means"])[0]

        def activate(name: str, maps: Maps) -> tf.Tensor:
            return tf.nn.relu(normalised(weights, name, maps, moments))

        def convolved(rows: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
            block = Block(self.settings.channels, kernel.shape[0], pool=1)
            layer = kernels.Layer(kernel, block, lambda maps: maps.affine(1, 0 * kernel[0, 0, 0]))
            maps = ops.layers(tf.reshape(rows, [-1, *self.map_shape]), [layer])
            return tf.reshape(maps, [-1, math.prod(shape)])

        first, second = (weights[f"{name}/kernel"] for name in BLOCKS)
        shape = [*self.map_shape[:2], self.settings.channels]
        asked, known = map(
            convolved, (features, weights["class_means"]), tf.split(first, 2, axis=2)
        )
        pairs = ops.max_pool(tf.reshape(asked[:, None] + known, [-1, *shape]), 2)
        block = Block(self.settings.channels, second.shape[0])
        layer = kernels.Layer(second, block, partial(activate, BLOCKS[1]))
        pairs = ops.layers(activate(BLOCKS[0], ops.as_maps(pairs)), [layer])
        return tf.reshape(self.score(weights, tf.reshape(pairs, [-1, self.width])), [-1, ways])
