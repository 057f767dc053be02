"""Model-agnostic meta-learning (Finn et al. 2017)."""

import tensorflow as tf

from mbtool.episode import Examples
from mbtool.methods.adaptive import AdaptiveMethod
from mbtool.methods.contract import Posterior
from mbtool.methods.inner_loop import descend
from mbtool.nets import classes
from mbtool.nets.weights import Weights


class Maml(AdaptiveMethod):
    def adapt(self, support: Examples, seed: tf.Tensor, samples: int) -> Posterior:
        """theta_k = theta_(k-1) - alpha grad L(theta_(k-1); D), with L the support set's mean."""
        weights, inner = self.variables.read(), self.recipe.inner
        assert inner
        task = self.learner.begin(weights, support)

        def support_loss(adapted: Weights) -> tf.Tensor:
            losses = self.learner.support_losses(weights | adapted, task, self.likelihood.nll)
            return tf.reduce_sum(losses) / classes.count(support.targets)

        step_size = inner.step_size * self.likelihood.step_scale()
        schedule = [dict.fromkeys(task.initial, step_size)] * inner.steps
        return self.point_estimate(
            descend(task.initial, support_loss, schedule, inner.clip or None), task
        )
