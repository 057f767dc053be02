"""Transductive information maximisation (Boudiaf et al. 2020), with its alternating solver."""

import tensorflow as tf

from mbtool.episode import Examples
from mbtool.methods.base.contract import Posterior
from mbtool.methods.base.transfer import Transfer, nearness
from mbtool.nets import classes
from mbtool.settings.presets.tim import TimSettings


class Tim(Transfer):
    """It learns from the queries too, so all its work is done when it answers them."""

    @property
    def settings(self) -> TimSettings:
        return self.recipe.tim

    def adapt(self, support: Examples, seed: tf.Tensor, samples: int) -> Posterior:
        task = self.learner.begin(self.variables.read(), support)
        features, labels = task.support
        return task.context | {"known": classes.unit(features), "truth": classes.membership(labels)}

    def logits(self, posterior: Posterior, features: tf.Tensor) -> tf.Tensor:
        """Move the class means until the queries' answers are each sure, and together even."""
        settings, asked = self.settings, tf.stop_gradient(classes.unit(features))
        known, truth = (tf.stop_gradient(posterior[name]) for name in ("known", "truth"))
        present, queries = tf.reduce_sum(truth, axis=1), tf.ones_like(asked[:, 0])
        rows = tf.concat([known, asked], axis=0)
        known_weight = settings.support_weight / (1 + settings.conditional_weight)
        query_weight = tf.reduce_sum(present) / tf.reduce_sum(queries)
        weights = tf.concat([known_weight * present, query_weight * queries], axis=0)[:, None]

        def step(centres: tf.Tensor) -> tuple[tf.Tensor]:
            answers = tf.nn.log_softmax(settings.sharpness * nearness(rows, centres))
            guesses = self._guesses(answers[tf.shape(known)[0] :])
            targets = weights * tf.concat([truth, guesses], axis=0)
            errors = targets - weights * tf.exp(answers)
            pull = tf.matmul(errors, rows, transpose_a=True) - _totals(errors) * centres
            return (tf.ensure_shape(centres + pull / _totals(targets), centres.shape),)

        means = tf.matmul(truth, known, transpose_a=True) / _totals(truth)
        (centres,) = tf.while_loop(
            lambda _: True, step, (means,), maximum_iterations=settings.steps
        )
        return settings.sharpness * nearness(asked, centres)

    def _guesses(self, log_answers: tf.Tensor) -> tf.Tensor:
        """Sharpen the queries' answers, and take from each class by how many queries it has."""
        settings = self.settings
        sharper = (1 + settings.conditional_weight) * log_answers
        evening = settings.marginal_weight / (1 + settings.marginal_weight)
        return tf.nn.softmax(sharper - evening * tf.reduce_logsumexp(sharper, axis=0))


def _totals(by_class: tf.Tensor) -> tf.Tensor:
    """[examples, ways] to [ways, 1]."""
    return tf.reduce_sum(by_class, axis=0)[:, None]
