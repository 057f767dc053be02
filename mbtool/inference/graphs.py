"""From support set to answers: the graphs that `predict` runs and `export` saves."""

import math

import tensorflow as tf

from mbtool.episode import Examples, as_vectors
from mbtool.methods.base.contract import Posterior
from mbtool.methods.base.task_temperature import TaskTemperature, tempered
from mbtool.methods.base.tracing import episode_spec
from mbtool.nets import classes
from mbtool.runs.checkpoints import trained_method
from mbtool.runs.run import Run

# Variance within classes over that between them. The mean of few images is noisy, and so has
# smaller cosines with its own class: this makes up for it.
SPREAD = 2.0


class Graphs:
    """Adaptation is naive: samples would make the answers depend on the order of the classes."""

    def __init__(self, run: Run) -> None:
        self.method = TaskTemperature(trained_method(run))
        self.drawings = run.settings.inputs.drawings and run.settings.inputs.has_images
        signature = episode_spec(run.settings.inputs).support
        self.adapt = tf.function(self._adapt, input_signature=list(signature), autograph=False)
        self.answer = tf.function(self._answer, reduce_retracing=True, autograph=False)
        self.answer_held_out = tf.function(
            self._answer_held_out, reduce_retracing=True, autograph=False
        )

    def _adapt(self, inputs: tf.Tensor, labels: tf.Tensor) -> tuple[Posterior, Examples]:
        """The posterior, and the support set as `answer_held_out` takes it."""
        moments, known = self.method.read_support(Examples(inputs, labels))
        posterior = moments | self.method.adapt_head(known, tf.zeros([2], tf.int64), samples=0)
        for name, view in self._views(posterior, known.inputs).items():
            posterior[name] = classes.unit(classes.class_sums(view, labels))
        sizes = classes.class_sizes(labels)[:, None]
        posterior["centres/embedded"] *= tf.sqrt(1 + SPREAD / sizes)
        posterior["blank_examples"] = tf.reduce_max(self._blank(inputs))
        return posterior, known

    def _answer(self, posterior: Posterior, inputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Probabilities [images, ways] under a uniform prior, and `unknown` [images]."""
        features = self.method.features(posterior, inputs)
        logits = self.method.head.predict(posterior, features).logits_parameter()
        views = self._views(posterior, features)
        cosines = [tf.matmul(views[name], posterior[name], transpose_b=True) for name in views]
        nearest = tf.reduce_max(sum(cosines), axis=1) / (math.sqrt(1 + SPREAD) + len(views) - 1)
        # A blank page is like no class, unless the examples have one too.
        seen = 1 - self._blank(inputs) * (1 - posterior["blank_examples"])
        probabilities = tf.exp(tempered(posterior, seen[:, None] * logits))
        return probabilities, tf.clip_by_value(1 - seen * nearest, 0, 1)

    def _blank(self, inputs: tf.Tensor) -> tf.Tensor:
        """[images]: 1 for a drawing with no ink, and otherwise 0."""
        if not self.drawings:
            return tf.zeros(tf.shape(inputs)[:1], inputs.dtype)
        return tf.cast(tf.reduce_max(inputs, axis=[1, 2, 3]) <= 0, inputs.dtype)

    def _answer_held_out(self, posterior: Posterior, known: Examples, kept: tf.Tensor) -> tf.Tensor:
        """Probabilities for the examples that are not kept, from those that are."""
        return tf.exp(tempered(posterior, self.method.answer_from(known, kept)[~kept]))

    def _views(self, posterior: Posterior, features: tf.Tensor) -> dict[str, tf.Tensor]:
        """The head's view drops what all the classes share, which a stranger may lack."""
        views = {"centres/embedded": classes.unit(self.method.head.embed(posterior, features))}
        if self.method.net:
            views["centres/features"] = classes.unit(as_vectors(features))
        return views
