"""Any method as a head, in TensorFlow. These are also the graphs that `export` saves."""

import math

import numpy as np
import tensorflow as tf

from mbtool.episode import Examples
from mbtool.inference.heads.protocol import Answers, Known
from mbtool.inference.heads.refitting import SPREAD, Refitting
from mbtool.methods.base.contract import Posterior
from mbtool.methods.base.task_temperature import TaskTemperature, tempered
from mbtool.methods.base.tracing import episode_spec
from mbtool.nets import classes
from mbtool.process.batching import never_alone
from mbtool.runs.checkpoints import trained_method
from mbtool.runs.run import Run
from mbtool.uncertainty.near_duplicates import Repeats

Pair = tuple[tf.Tensor, tf.Tensor]  # as in `Answers`


class Graphs:
    """A head in TensorFlow. It adapts naively: samples would make the classes' order matter."""

    def __init__(self, run: Run) -> None:
        self.method = TaskTemperature(trained_method(run))
        self.variables = list(self.method.variables.by_name.values())
        self.drawings = run.settings.inputs.drawings and run.settings.inputs.has_images
        signature = [*episode_spec(run.settings.inputs).support, tf.TensorSpec([None], tf.bool)]
        self.learn = tf.function(self._learn, input_signature=signature, autograph=False)
        self.traced_answer = tf.function(self.answer, reduce_retracing=True, autograph=False)
        self.answer_from = tf.function(self._answer_from, reduce_retracing=True, autograph=False)

    def adapt(self, known: Known) -> "AdaptedGraphs":
        posterior, features = self.learn(known.inputs, known.labels, known.trusted)
        return AdaptedGraphs(self, posterior, features, known.repeats)

    def blocks(self, inputs: np.ndarray) -> np.ndarray:
        return self.embed(inputs)[:, None]

    def embed(self, inputs: np.ndarray) -> np.ndarray:
        unlabelled = Examples(tf.constant(never_alone(inputs)), tf.zeros(max(len(inputs), 2)))
        features = np.asarray(self.method.read_support(unlabelled)[1].inputs)[: len(inputs)]
        return features.reshape(len(inputs), -1)

    def posterior(self, inputs: tf.Tensor, labels: tf.Tensor) -> Posterior:
        return self.learn(inputs, labels, labels >= 0)[0]

    def answer(self, posterior: Posterior, inputs: tf.Tensor) -> Pair:
        # A blank page is like no class, unless the examples have one too.
        seen = 1 - tf.nn.relu(self._blank(inputs) - posterior["blank_examples"])
        return self._answers(posterior, self.method.features(posterior, inputs), seen)

    def _learn(
        self, inputs: tf.Tensor, labels: tf.Tensor, trusted: tf.Tensor
    ) -> tuple[Posterior, Examples]:
        """The posterior, and the support set as `answer_from` takes it."""
        moments, known = self.method.read_support(Examples(inputs, labels))
        posterior = moments | self.method.adapt_head(known, tf.zeros([2], tf.int64), 0, trusted)
        posterior["blank_examples"] = tf.reduce_max(self._blank(inputs))
        return self._with_centres(posterior, known), known

    def _answer_from(self, posterior: Posterior, known: Examples, kept: tf.Tensor) -> Pair:
        """Answer for every example, with a head that is refitted on only the kept ones."""
        part = Examples(known.inputs[kept], known.targets[kept])
        refitted = posterior | self.method.head.adapt(part, tf.zeros([2], tf.int64), samples=0)
        seen = tf.ones_like(kept, known.inputs.dtype)
        return self._answers(self._with_centres(refitted, part), known.inputs, seen)

    def _answers(self, posterior: Posterior, features: tf.Tensor, seen: tf.Tensor) -> Pair:
        logits = self.method.head.predict(posterior, features).logits_parameter()
        views = self._views(posterior, features)
        cosines = [tf.matmul(views[name], posterior[name], transpose_b=True) for name in views]
        nearest = tf.reduce_max(sum(cosines), axis=1) / (math.sqrt(1 + SPREAD) + len(views) - 1)
        probabilities = tf.exp(tempered(posterior, seen[:, None] * logits))
        return probabilities, tf.clip_by_value(1 - seen * nearest, 0, 1)

    def _with_centres(self, posterior: Posterior, known: Examples) -> Posterior:
        centres = {
            name: classes.unit(classes.class_sums(view, known.targets))
            for name, view in self._views(posterior, known.inputs).items()
        }
        centres["centres/embedded"] *= tf.sqrt(1 + SPREAD / classes.class_sizes(known.targets))[
            :, None
        ]
        return posterior | centres

    def _blank(self, inputs: tf.Tensor) -> tf.Tensor:
        """[images]: 1 for a drawing with no ink, and otherwise 0."""
        if not self.drawings:
            return tf.zeros(tf.shape(inputs)[:1], inputs.dtype)
        return tf.cast(tf.reduce_max(inputs, axis=[1, 2, 3]) <= 0, inputs.dtype)

    def _views(self, posterior: Posterior, features: tf.Tensor) -> dict[str, tf.Tensor]:
        """The features as the head embeds them and, if there is a network, as it gives them.

        The head's view alone would drop what all the classes share, which a stranger may lack.
        """
        views = {"centres/embedded": classes.unit(self.method.head.embed(posterior, features))}
        if self.method.net:
            views["centres/features"] = classes.unit(features)
        return views


class AdaptedGraphs(Refitting):
    def __init__(
        self, graphs: Graphs, posterior: Posterior, known: Examples, repeats: Repeats
    ) -> None:
        super().__init__(np.asarray(known.inputs), np.asarray(known.targets), repeats)
        self.graphs, self.tensors, self.known = graphs, posterior, known
        self.posterior = {name: np.asarray(value) for name, value in posterior.items()}

    def answer(self, inputs: np.ndarray) -> Answers:
        pair = self.graphs.traced_answer(self.tensors, never_alone(inputs))
        return Answers(*(np.asarray(each)[: len(inputs)] for each in pair))

    def answer_from(self, kept: np.ndarray, asked: np.ndarray) -> Answers:
        pair = self.graphs.answer_from(self.tensors, self.known, kept)
        return Answers(*(np.asarray(each)[asked] for each in pair))
