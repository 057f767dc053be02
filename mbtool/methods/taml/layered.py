"""Trains the head for an encoder's layers (`head`), which is built on TAML's ideas."""

from dataclasses import replace

import keras
import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp

from mbtool.episode import Episode, Examples
from mbtool.head import answering, fitting, posterior
from mbtool.head.patches import FOCUSES
from mbtool.head.posterior import Noise
from mbtool.heuristics.near_duplicates import CLOSEST, earlier_twins
from mbtool.methods.base.adaptive import predictive_nll
from mbtool.methods.base.contract import Group, Losses, Method, Phase, Posterior
from mbtool.methods.base.distortions import thin_out
from mbtool.nets import classes
from mbtool.nets.randomness import Randomness
from mbtool.settings.recipe import LayerSettings

UNUSUAL_FIRMNESS = 100  # times `evenness`, for the blocks of unusual patches


class LayeredTaml(Method):
    def build(self) -> None:
        assert self.inputs.pretrained
        self.settings: LayerSettings = self.recipe.layers
        self.width = self.inputs.pretrained.block_width
        self.blocks = self.inputs.channels // self.width
        for name, value in posterior.first_weights(self.blocks).items():
            self.variables.add(name, value)
        # The blocks of unusual patches come last.
        unusual = len(FOCUSES) * self.inputs.pretrained.patch_width // self.width
        unusual *= self.settings.adapt_z  # a constant z is free to give them any weight
        self.is_unusual = np.arange(self.blocks) >= self.blocks - unusual
        if unusual:
            self.variables.add(posterior.JOINT, posterior.JOINT_DEVIATION * self.is_unusual)
        for name, (inputs, outputs) in posterior.NETWORKS.items():
            self.variables.add_dense(f"{name}/hidden", inputs, posterior.HIDDEN_WIDTH, gain=0.6)
            self.variables.add_dense(f"{name}/out", posterior.HIDDEN_WIDTH, outputs, gain=0.05)

    def adapt(self, support: Examples, seed: tf.Tensor, samples: int) -> Posterior:
        noise, task = self._noise(support, seed, samples), _task_of(support)
        distinct = _task_of(_distinct(support))
        return fitting.fit(self._prior(), task, distinct, noise, keras.ops).posterior

    def predict(self, posterior: Posterior, inputs: tf.Tensor) -> tfp.distributions.Distribution:
        mean = self.likelihood.mixture(self._logits(posterior, inputs)).logits_parameter()
        return tfp.distributions.Categorical(posterior["sharpness"] * mean)

    def embed(self, posterior: Posterior, inputs: tf.Tensor) -> tf.Tensor:
        return inputs

    def phases(self) -> list[Phase]:
        training = self.recipe.training
        learned = {k: x for k, x in self.variables.by_name.items() if k != posterior.JOINT}
        groups = {"loss": Group(learned, training.optimiser)}
        episodes = replace(self.episodes, ways=max(self.episodes.ways, self.settings.most_ways))
        return [Phase("meta-training", 1.0, episodes, groups, self._loss, any_ways=True)]

    def _loss(self, episode: Episode, seed: tf.Tensor, progress: tf.Tensor) -> Losses:
        """Score the queries under the samples' mean, which rewards a well-judged spread."""
        random, support = Randomness(seed), episode.support
        if self.recipe.training.shifted_tasks:
            support = thin_out(support, random)
        noise = self._noise(support, random.seed(), self.settings.samples)
        task = _task_of(support)
        fit = fitting.infer(self._prior(), task, task, noise, keras.ops)
        logits = self._logits(fit.posterior, episode.query.inputs)
        nll = predictive_nll(self.likelihood.nll(logits, episode.query.targets))
        # Penalise a prior that favours some blocks, since a few training domains say little about
        # which blocks a new domain needs. That is most true of the unusual patches.
        firmness = np.where(self.is_unusual, UNUSUAL_FIRMNESS, 1)
        favour = tf.reduce_sum(self.variables.read()["z/relative_mean"] ** 2 * firmness)
        width = tf.norm(fit.beliefs.z_root) / self.blocks**0.5
        return Losses(
            {"loss": nll + self.settings.evenness * favour}, {"nll": nll, "z_width": width}
        )

    def _prior(self) -> fitting.Prior:
        settings = self.settings
        return fitting.Prior(
            self.variables.read(), self.width, settings.shrinkage, settings.adapt_z
        )

    def _logits(self, posterior: Posterior, inputs: tf.Tensor) -> tf.Tensor:
        scores = answering.cosines_of(posterior, inputs, keras.ops) - posterior["offsets"]
        return tf.linalg.matrix_transpose(answering.sampled_logits(posterior, scores, keras.ops))

    def _noise(self, support: Examples, seed: tf.Tensor, samples: int) -> Noise:
        """Draw noise in pairs of opposite sign, which steadies the mean of the samples."""
        random, sizes = Randomness(seed), (self.blocks, classes.ways_of(support.targets), 1)
        if not samples:
            return Noise(*(0 * random.normal(1, size) for size in sizes))
        halves = (random.normal(-(-samples // 2), size) for size in sizes)
        return Noise(*(tf.concat([half, -half], axis=0)[:samples] for half in halves))


def _task_of(support: Examples) -> fitting.Task:
    inputs, targets = support
    return fitting.Task(inputs, classes.membership(targets), classes.present(targets))


def _distinct(support: Examples) -> Examples:
    twins = earlier_twins(*support, slice(None), CLOSEST, keras.ops)
    is_original = ~tf.reduce_any(twins, axis=1)
    return Examples(support.inputs[is_original], support.targets[is_original])
