"""Prototypical networks (Snell et al. 2017)."""

import tensorflow as tf

from mbtool.episode import Examples
from mbtool.methods.base.adaptive import AdaptiveMethod
from mbtool.methods.base.contract import Posterior


class ProtoNet(AdaptiveMethod):
    def adapt(self, support: Examples, seed: tf.Tensor, samples: int) -> Posterior:
        """Use the head that the class means give, with no gradient steps."""
        task = self.learner.begin(self.variables.read(), support)
        return self.point_estimate(task.initial, task)
