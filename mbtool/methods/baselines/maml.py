"""Model-agnostic meta-learning (Finn et al. 2017)."""

import tensorflow as tf

from mbtool.episode import Examples
from mbtool.methods.base.adaptive import AdaptiveMethod
from mbtool.methods.base.contract import Posterior


class Maml(AdaptiveMethod):
    def adapt(self, support: Examples, seed: tf.Tensor, samples: int) -> Posterior:
        """theta_k = theta_(k-1) - alpha grad L(theta_(k-1); D), with L the support set's mean."""
        weights = self.variables.read()
        task = self.learner.begin(weights, support)
        return self.point_estimate(
            self.descend(task.initial, self.support_loss(weights, task)), task
        )
