"""Any trained method as a head. It runs in TensorFlow, and is fitted anew to leave examples out."""

import math
from types import ModuleType

import numpy as np
import tensorflow as tf

from mbtool.episode import Array, Examples
from mbtool.head.protocol import Labelled, Scores
from mbtool.heuristics.folds import deal_into_folds
from mbtool.heuristics.near_duplicates import originals_of
from mbtool.methods.base.contract import Posterior
from mbtool.methods.base.task_temperature import TaskTemperature, tempered
from mbtool.methods.base.tracing import episode_spec
from mbtool.nets import classes
from mbtool.process.batching import never_alone
from mbtool.runs.checkpoints import trained_method
from mbtool.runs.run import Run

MOST_FOLDS, FEWEST_FOLDS = 20, 5
MOST_ROWS = 50_000  # folds times images: a large support set gets fewer folds
# Variance within classes over that between them. The mean of few images is noisy, and so has
# smaller cosines with its own class: the anomaly score makes up for that.
SPREAD = 2.0

Pair = tuple[tf.Tensor, tf.Tensor]  # as in `Scores`


class MethodHead:
    """It adapts naively, since samples would make the classes' order matter."""

    def __init__(self, run: Run) -> None:
        self.method = TaskTemperature(trained_method(run))
        self.variables = list(self.method.variables.by_name.values())
        self.drawings = run.settings.inputs.drawings and run.settings.inputs.has_images
        signature = [*episode_spec(run.settings.inputs).support, tf.TensorSpec([None], tf.bool)]
        self.learn = tf.function(self._learn, input_signature=signature, autograph=False)
        self.traced_answer = tf.function(self.answer, reduce_retracing=True, autograph=False)
        self.answer_from = tf.function(self._answer_from, reduce_retracing=True, autograph=False)

    def fit(self, support: Labelled) -> "FittedMethod":
        return FittedMethod(self, support)

    def blocks(self, inputs: np.ndarray) -> np.ndarray:
        return self.embed(inputs)[:, None]

    def embed(self, inputs: np.ndarray) -> np.ndarray:
        unlabelled = Examples(tf.constant(never_alone(inputs)), tf.zeros(max(len(inputs), 2)))
        features = np.asarray(self.method.read_support(unlabelled)[1].inputs)[: len(inputs)]
        return features.reshape(len(inputs), -1)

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


class FittedMethod:
    def __init__(self, head: MethodHead, support: Labelled) -> None:
        self.head, self.labels = head, support.labels
        self.posterior, self._known = head.learn(*support[:3])
        vectors = np.asarray(self._known.inputs).reshape(len(self.labels), -1)
        self.originals = originals_of(vectors, self.labels, support.repeats)

    def answer(self, features: Array, ops: ModuleType = np) -> Scores:
        if ops is np:
            pair = self.head.traced_answer(self.posterior, never_alone(features))
            return Scores(*(np.asarray(each)[: len(features)] for each in pair))
        with tf.init_scope():
            values = {name: each.numpy() for name, each in self.posterior.items()}
        return Scores(*self.head.answer({k: tf.constant(x) for k, x in values.items()}, features))

    def leave_one_out(self) -> Scores:
        """Leave out one image of each class a round, or several if a class is large."""
        count = len(self.labels)
        distinct, fold_of = self.originals == np.arange(count), np.full(count, -1)
        rounds = int(np.clip(MOST_ROWS // count, FEWEST_FOLDS, MOST_FOLDS))
        fold_of[distinct] = deal_into_folds(self.labels[distinct], rounds, np)
        probabilities = np.zeros((count, self.labels.max() + 1), np.float32)
        unknown = np.full(count, np.nan, np.float32)
        for asked in (fold_of == fold for fold in range(fold_of.max() + 1)):
            pair = self.head.answer_from(self.posterior, self._known, distinct & ~asked)
            probabilities[asked], unknown[asked] = (np.asarray(each)[asked] for each in pair)
        return Scores(probabilities, unknown)
