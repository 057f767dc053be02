"""Matching networks (Vinyals et al. 2016), without the full context embeddings."""

import math

import tensorflow as tf

from mbtool.episode import Examples
from mbtool.methods.base.adaptive import AdaptiveMethod
from mbtool.methods.base.contract import Posterior
from mbtool.nets import classes

SHARPNESS = "head/log_sharpness"


class Matching(AdaptiveMethod):
    def build(self) -> None:
        super().build()
        if SHARPNESS not in self.variables.by_name:
            self.variables.add(SHARPNESS, math.log(10))

    def adapt(self, support: Examples, seed: tf.Tensor, samples: int) -> Posterior:
        task = self.learner.begin(self.variables.read(), support)
        features, labels = task.support
        members = classes.membership(labels)
        if self.recipe.network and self.recipe.network.head == "cosine":
            # Without this, large classes would draw the most attention.
            members /= classes.class_sizes(labels)
        return task.context | {"keys": classes.unit(features), "members": members}

    def sample_outputs(self, posterior: Posterior, inputs: tf.Tensor) -> tf.Tensor:
        """p(c | x) is the sum, over c's examples, of the softmax of their cosines to x."""
        asked = classes.unit(self.embed(posterior, inputs))
        cosines = tf.matmul(asked, posterior["keys"], transpose_b=True)
        attention = tf.nn.softmax(tf.exp(self.variables.read()[SHARPNESS]) * cosines)
        return tf.math.log(attention @ posterior["members"] + 1e-20)[None]
