"""SimpleShot (Wang et al. 2019): the nearest class mean, after centring and normalising."""

import keras
import numpy as np
import tensorflow as tf

from mbtool.episode import Episode, Examples
from mbtool.methods.base.contract import Group, Losses, Posterior
from mbtool.methods.base.transfer import Transfer, nearness
from mbtool.nets import classes
from mbtool.nets.heads.classifiers import FIRST_SHARPNESS
from mbtool.settings.presets.simpleshot import SimpleShotSettings

MEAN = "head/training_mean"


class SimpleShot(Transfer):
    @property
    def settings(self) -> SimpleShotSettings:
        return self.recipe.simpleshot

    def build(self) -> None:
        super().build()
        self.variables.add(MEAN, np.zeros(self.learner.shapes["head/kernel"][0]))

    def adapt(self, support: Examples, seed: tf.Tensor, samples: int) -> Posterior:
        task = self.learner.begin(self.variables.read(), support)
        features, labels = task.support
        return task.context | {"centres": classes.class_means(self._normalised(features), labels)}

    def logits(self, posterior: Posterior, features: tf.Tensor) -> tf.Tensor:
        return FIRST_SHARPNESS * nearness(self._normalised(features), posterior["centres"])

    def episode_loss(self, episode: Episode, seed: tf.Tensor, progress: tf.Tensor) -> Losses:
        """The second loss is least at the mean of the training images' features."""
        posterior, (inputs, labels) = self.adapt(episode.support, seed, 0), episode.query
        features = self.embed(posterior, inputs)
        misfit = tf.nn.l2_loss(features - self.variables.read()[MEAN]) / classes.count(labels)
        return Losses({"loss": self.query_nll(posterior, episode.query), "mean": misfit}, {})

    def groups(self, trained: dict[str, keras.Variable]) -> dict[str, Group]:
        mean = Group({MEAN: trained[MEAN]}, self.recipe.training.optimiser)
        return super().groups(trained) | {"mean": mean}

    def _normalised(self, features: tf.Tensor) -> tf.Tensor:
        mean = self.variables.read()[MEAN] if self.settings.centred else 0
        return classes.unit(features - mean)
