"""Reptile (Nichol, Achiam and Schulman 2018)."""

import tensorflow as tf

from mbtool.episode import Episode
from mbtool.methods.base.contract import Losses
from mbtool.methods.base.distortions import joined
from mbtool.methods.baselines.maml import Maml


class Reptile(Maml):
    """It adapts as MAML does, and learns with no gradient through the adaptation."""

    def episode_loss(self, episode: Episode, seed: tf.Tensor, progress: tf.Tensor) -> Losses:
        """|theta - phi|^2 / 2 for a fixed phi: theta moves towards where a task takes it."""
        weights = self.variables.read()
        task = self.learner.begin(weights, joined(*episode))
        adapted = self.descend(task.initial, self.support_loss(weights, task))
        gaps = [task.initial[name] - tf.stop_gradient(adapted[name]) for name in adapted]
        return Losses({"loss": tf.add_n([tf.nn.l2_loss(gap) for gap in gaps])}, {})
