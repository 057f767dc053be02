"""A wrapper that fits any classifier's temperature to each task.

Parts of the support set are held out in turn and answered from the rest. Those answers give a
posterior over a factor on the logits, and predictions are averaged over it.
"""

import keras
import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp

from mbtool.episode import Examples
from mbtool.heuristics.folds import deal_into_folds
from mbtool.methods.base.contract import Method, Phase, Posterior
from mbtool.methods.base.likelihoods import Categorical
from mbtool.nets import classes

CHUNK = 512  # images that go through the network at once
FOLDS = 5  # of the support set, whose answers give the posterior
LOG_FACTORS = np.linspace(-3, 1.5, 37)  # of the factors on the logits
# Heavy-tailed: a few images keep near the method's own temperature, and many can overrule it.
LOG_PRIOR = -2 * np.log1p((LOG_FACTORS / 0.2) ** 2 / 3)


class TaskTemperature(Method):
    def __init__(self, method: Method) -> None:
        self.method = method
        super().__init__(
            method.recipe, method.inputs, method.episodes, method.likelihood, method.variables
        )

    def build(self) -> None:
        parts = self.method.net_and_head()
        self.net = parts[0] if parts else None
        self.computes_features = bool(self.net and (self.net.weight_names or self.net.is_frozen))
        self.head = parts[1] if parts else self.method

    def phases(self) -> list[Phase]:
        return self.method.phases()

    def adapt(self, support: Examples, seed: tf.Tensor, samples: int) -> Posterior:
        moments, known = self.read_support(support)
        return moments | self.adapt_head(known, seed, samples)

    def predict(self, posterior: Posterior, inputs: tf.Tensor) -> tfp.distributions.Distribution:
        predictive = self.head.predict(posterior, self.features(posterior, inputs))
        return tfp.distributions.Categorical(tempered(posterior, predictive.logits_parameter()))

    def embed(self, posterior: Posterior, inputs: tf.Tensor) -> tf.Tensor:
        return self.head.embed(posterior, self.features(posterior, inputs))

    def features(self, moments: Posterior, inputs: tf.Tensor) -> tf.Tensor:
        """Compute the inputs of `self.head`. They pass unchanged if no backbone was split off."""
        if not (self.net and self.computes_features):
            return inputs
        return self.net(self.variables.read() | moments, inputs)

    def read_support(self, support: Examples) -> tuple[Posterior, Examples]:
        """Compute the network's moments and the support's features, in chunks to save memory."""
        if not (self.net and self.computes_features):
            return {}, support
        images, count = support.inputs, tf.size(support.targets)
        chunks = (count + CHUNK - 1) // CHUNK
        sample = tf.gather(images, tf.ensure_shape(_by_content(images)[::chunks], [None]))
        moments = self.net.fit(self.variables.read(), sample)[1]
        shape = [None, self.net.width]
        features = tf.map_fn(
            lambda start: self.features(moments, images[start : start + CHUNK]),
            tf.range(0, count, CHUNK),
            fn_output_signature=tf.RaggedTensorSpec(shape, images.dtype, ragged_rank=0),
            parallel_iterations=1,
        ).flat_values
        return moments, Examples(tf.ensure_shape(features, shape), support.targets)

    def adapt_head(
        self, known: Examples, seed: tf.Tensor, samples: int, trusted: tf.Tensor | bool = True
    ) -> Posterior:
        """Adapt the head, and infer the temperature from held-out answers to `trusted` rows."""
        labels, fold_of = known.targets, folds_by_content(known, FOLDS)

        def add_fold(logits: tf.Tensor, fold: tf.Tensor) -> tf.Tensor:
            held_out = fold_of == fold
            return tf.where(held_out[:, None], self.answer_from(known, ~held_out), logits)

        logits = tf.foldl(add_fold, tf.range(FOLDS), 0 * classes.membership(labels), 1)
        # Each class gets the same weight, as it has among the queries. The weights are then scaled
        # to add up to the effective number of examples.
        shares = classes.per_example(1 / classes.class_sizes(labels)[:, None], labels)[:, 0]
        shares *= tf.cast((fold_of >= 0) & trusted, shares.dtype)
        shares *= tf.math.divide_no_nan(tf.reduce_sum(shares), tf.reduce_sum(shares**2))
        nlls = tf.map_fn(
            lambda factor: tf.reduce_sum(shares * Categorical().nll(factor * logits, labels)),
            _factors(),
        )
        posterior = self.head.adapt(known, seed, samples)
        return posterior | {"temperature/log_weights": tf.nn.log_softmax(LOG_PRIOR - nlls)}

    def answer_from(self, known: Examples, kept: tf.Tensor) -> tf.Tensor:
        """[support, ways]: logits for every example, from the kept ones alone."""
        part = Examples(known.inputs[kept], known.targets[kept])
        posterior = self.head.adapt(part, tf.zeros([2], tf.int64), samples=0)
        return self.head.predict(posterior, known.inputs).logits_parameter()


def tempered(posterior: Posterior, logits: tf.Tensor) -> tf.Tensor:
    """Average over the temperature's posterior: logits [examples, ways] to log probabilities."""
    each = tf.nn.log_softmax(_factors()[:, None, None] * logits)
    weighted = posterior["temperature/log_weights"][:, None, None] + each
    # TFLite lacks an operation that tf.reduce_logsumexp uses, so it is written out here.
    largest = tf.reduce_max(weighted, axis=0)
    return largest + tf.math.log(tf.reduce_sum(tf.exp(weighted - largest), axis=0))


def folds_by_content(known: Examples, count: int) -> tf.Tensor:
    """[support]: each example's fold."""
    order = _by_content(known.inputs)
    folds = deal_into_folds(tf.gather(known.targets, order), count, keras.ops)
    return tf.gather(tf.cast(folds, tf.int32), tf.math.invert_permutation(order))


def _by_content(inputs: tf.Tensor) -> tf.Tensor:
    """Order the examples by the sums of their values, so that their given order does not matter."""
    totals = tf.reduce_sum(inputs, axis=list(range(1, len(inputs.shape))))
    return tf.ensure_shape(tf.argsort(totals, stable=True), [None])


def _factors() -> tf.Tensor:
    return tf.constant(np.exp(LOG_FACTORS), keras.config.floatx())
