"""A plug-in that uses all that docs/adding-a-method.md offers."""

from dataclasses import replace

import tensorflow as tf

from mbtool.episode import Episode, Examples
from mbtool.methods import Entry
from mbtool.methods.base.adaptive import AdaptiveMethod, as_posterior
from mbtool.methods.base.contract import Losses, Phase, Posterior
from mbtool.methods.base.distortions import joined
from mbtool.nets import classes
from mbtool.nets.randomness import Randomness
from mbtool.settings.presets import MAML

MINE = Entry("tests.methods.plug_in:Mine", MAML, samples=True)
REPTILE = Entry("mbtool.methods.baselines.reptile:Reptile", MAML)


class Mine(AdaptiveMethod):
    def build(self):
        super().build()
        self.variables.add("mine/noise", 0.01)
        self.add_per_weight("rates", 0.01)

    def adapt(self, support: Examples, seed, samples) -> Posterior:
        self.check_shape(support.inputs)
        weights = self.variables.read()
        task = self.learner.begin(weights, support)
        rates = self.per_weight(weights, "rates")
        adapted = self.descend(task.initial, self.support_loss(weights, task), rates)
        if not samples:
            return self.point_estimate(adapted, task)
        noise = weights["mine/noise"] * Randomness(seed).normal(samples)
        finished = self.learner.finish(adapted, task)
        return as_posterior(
            task, {name: tf.tensordot(1 + noise, each, 0) for name, each in finished.items()}
        )

    def predict(self, posterior, inputs):
        self.check_shape(inputs)
        return super().predict(posterior, inputs)

    def episode_loss(self, episode: Episode, seed, progress) -> Losses:
        both = joined(*episode)
        self.check_shape(both.inputs)
        posterior = self.adapt(episode.support, seed, samples=2)
        each = tf.reduce_sum(self.sample_nlls(posterior, both)) / classes.count(both.targets)
        return Losses({"loss": self.query_nll(posterior, episode.query)}, {"each": each})

    def phases(self):
        *first, last = super().phases()
        same = Phase(last.name, 0, last.episodes, last.groups, last.loss, global_labels=False)
        return [*first, replace(same, share=last.share, tasks=last.tasks)]

    def check_shape(self, inputs):
        assert inputs.shape[1:] == self.inputs.example_shape
