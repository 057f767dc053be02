"""Meta-SGD (Li et al. 2017)."""

import tensorflow as tf

from mbtool.episode import Examples
from mbtool.methods.base.adaptive import AdaptiveMethod
from mbtool.methods.base.contract import Posterior


class MetaSgd(AdaptiveMethod):
    def build(self) -> None:
        super().build()
        self.add_per_weight("step_sizes", self.inner.step_size / self.inner.step_size_pace)

    def adapt(self, support: Examples, seed: tf.Tensor, samples: int) -> Posterior:
        """theta_k = theta_(k-1) - alpha * grad L, with alpha learned per weight, of any sign."""
        weights = self.variables.read()
        task = self.learner.begin(weights, support)
        loss, learned = self.support_loss(weights, task), self.per_weight(weights, "step_sizes")
        pace = self.inner.step_size_pace
        step_sizes = {
            name: pace * self.step_size_share(name) * each for name, each in learned.items()
        }
        return self.point_estimate(self.descend(task.initial, loss, step_sizes), task)
