"""Versa (Gordon et al. 2019)."""

import numpy as np
import tensorflow as tf

from mbtool.episode import Episode, Examples
from mbtool.methods.base.adaptive import AdaptiveMethod
from mbtool.methods.base.contract import Losses, Posterior
from mbtool.methods.base.gaussians import Gaussians
from mbtool.nets import classes
from mbtool.nets.mlp import Mlp
from mbtool.nets.randomness import Randomness
from mbtool.settings.recipe import VersaSettings


class Versa(AdaptiveMethod):
    def build(self) -> None:
        super().build()
        self.settings: VersaSettings = self.recipe.versa
        width = self.learner.shapes["head/kernel"][0]
        sizes, gain = [width, *self.settings.hidden, width + 1], 0.1
        self.mean, self.log_deviation = (
            Mlp(f"amortiser/{name}", sizes, "elu", self.variables, gain)
            for name in ("mean", "log_deviation")
        )
        # ELU passes positive features unchanged, so a class's weights then start as its mean.
        for layer in self.mean.layers if self.settings.starts_as_identity else ():
            kernel = self.variables.by_name[f"{layer}/kernel"]
            kernel.assign(np.eye(*kernel.shape))

    def adapt(self, support: Examples, seed: tf.Tensor, samples: int) -> Posterior:
        """q(w_c, b_c) is a Gaussian that networks compute from the mean of class c's features."""
        weights = self.variables.read()
        task = self.learner.begin(weights, support)
        pooled = classes.class_means(*task.support)
        means = _as_head(self.mean(weights, pooled))
        if self.settings.from_prototypes:
            means = {name: task.initial[name] + each for name, each in means.items()}
        log_deviations = self.settings.first_log_deviation + self.log_deviation(weights, pooled)
        q = Gaussians(means, _as_head(log_deviations))
        return self.sampled_estimate(q.at(q.noise(Randomness(seed), samples)), task)

    def episode_loss(self, episode: Episode, seed: tf.Tensor, progress: tf.Tensor) -> Losses:
        """The queries' NLL under the mean of the samples. There is no KL."""
        posterior = self.adapt(episode.support, seed, self.settings.samples)
        return Losses({"loss": self.query_nll(posterior, episode.query)}, {})


def _as_head(rows: tf.Tensor) -> dict[str, tf.Tensor]:
    """Split [ways, features + 1] into a head's kernel and bias."""
    return {"head/kernel": tf.transpose(rows[:, :-1]), "head/bias": rows[:, -1]}
