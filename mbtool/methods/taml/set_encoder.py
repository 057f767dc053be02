"""The Set-of-Sets encoder of Bayesian TAML (section 4.1 and appendix A.3)."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
import tensorflow as tf

from mbtool.episode import InputFormat, as_pixels
from mbtool.nets import classes, kernels
from mbtool.nets.weights import Variables, Weights, dense
from mbtool.settings.recipe import TamlSettings

EXAMPLE_WIDTH, HIDDEN_WIDTH, CLASS_WIDTH = 64, 128, 32
VARIANCE_FLOOR = 1e-2  # keeps a class of one image, whose moments are 0/0, finite
HIGHER_MOMENT_SCALE = 0.1  # skewness and kurtosis would otherwise drown the rest at first
TYPICAL_SHOTS = 6
MOST_SHOTS = 20.0  # a user's hundreds would take the networks far outside what they have seen


def statistics_pooling(
    values: tf.Tensor, members: tf.Tensor, chosen: Sequence[str] = TamlSettings.statistics
) -> tf.Tensor:
    """[examples, n] to [sets, chosen n]: each set's mean, variance, skewness and kurtosis.

    `members` [examples, sets] says which set each example is in.
    """
    averaging = tf.transpose(members / tf.reduce_sum(members, axis=0))
    mean = averaging @ values
    centred = values - members @ mean
    variance = averaging @ (centred * centred)
    scores = centred * tf.math.rsqrt(members @ variance + VARIANCE_FLOOR)
    squares = scores * scores
    statistics = {
        "mean": mean,
        "variance": variance,
        "skewness": HIGHER_MOMENT_SCALE * (averaging @ (squares * scores)),
        "kurtosis": HIGHER_MOMENT_SCALE * (averaging @ (squares * squares)),
    }
    return tf.concat([statistics[name] for name in chosen], axis=1)


class PixelReader:
    """The paper's NN_1 up to its last layer: two small convolutions."""

    CHANNELS = 10

    def __init__(self, inputs: InputFormat, average_pools: int, variables: Variables) -> None:
        self.shrink = 2**average_pools
        for layer, channels in enumerate((inputs.channels, self.CHANNELS)):
            variables.add_kernel(f"encoder/conv{layer}/kernel", (3, 3, channels, self.CHANNELS))
            variables.add(f"encoder/conv{layer}/bias", np.zeros(self.CHANNELS))
        self.width = math.ceil(inputs.size / (4 * self.shrink)) ** 2 * self.CHANNELS

    def __call__(self, weights: Weights, images: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        images, operations = as_pixels(images), kernels.current()
        if self.shrink > 1:
            images = tf.nn.avg_pool2d(images, self.shrink, self.shrink, "SAME")
        for name in ("encoder/conv0", "encoder/conv1"):
            images = operations.max_pool(operations.convolve(images, weights[f"{name}/kernel"]), 2)
            images = tf.nn.relu(images + weights[f"{name}/bias"])
        return tf.reshape(images, [-1, self.width])


class SimilarityReader:
    """The paper's NN_1, reading an example's cosines to the classes in place of its pixels.

    Unlike pixels, cosines mean the same on any data set.
    """

    width = 32

    def __init__(self, variables: Variables) -> None:
        variables.add_dense("encoder/similarities", 4, self.width)

    def __call__(self, weights: Weights, features: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        members = classes.membership(labels)
        has_classmates = tf.minimum(members @ classes.class_sizes(labels)[:, None] - 1, 1)
        own = has_classmates * classes.similarity_to_classmates(features, labels)
        prototypes = classes.unit(classes.class_sums(features, labels))
        to_rivals = tf.matmul(features, prototypes, transpose_b=True) - 2 * members
        rival = tf.reduce_max(to_rivals, axis=1, keepdims=True)
        cosines = tf.concat([own, rival, has_classmates * (own - rival)], axis=1)
        # The factor of 4 gives the cosines a spread of about 1.
        description = tf.concat([4 * cosines, has_classmates], axis=1)
        return tf.nn.relu(dense(weights, "encoder/similarities", description))


class SetOfSets:
    """s_c = pool(NN_1(x) for x in class c), and v = pool(NN_2(s_c) for each class).

    With `deep-sets` pooling, v = NN_2(pool(NN_1(x) for every x)), which knows of no classes.
    """

    def __init__(
        self, reader: PixelReader | SimilarityReader, settings: TamlSettings, variables: Variables
    ) -> None:
        self.reader, self.count_statistic = reader, settings.count_statistic
        self.pool = partial(statistics_pooling, chosen=settings.statistics)
        self.nested, statistics = settings.pooling == "set-of-sets", len(settings.statistics)
        counts = 1 if self.count_statistic else 0
        self.class_width = statistics * EXAMPLE_WIDTH + counts
        self.task_width = statistics * CLASS_WIDTH + counts
        variables.add_dense("encoder/example", reader.width, EXAMPLE_WIDTH)
        variables.add_dense("encoder/hidden", self.class_width, HIDDEN_WIDTH)
        outputs = CLASS_WIDTH * (1 if self.nested else statistics)
        variables.add_dense("encoder/class", HIDDEN_WIDTH, outputs)

    def __call__(
        self, weights: Weights, inputs: tf.Tensor, labels: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The class vectors [ways, class_width] and the task vector [1, task_width]."""

        def second_network(vectors: tf.Tensor) -> tf.Tensor:
            hidden = tf.nn.relu(dense(weights, "encoder/hidden", vectors))
            return dense(weights, "encoder/class", hidden)

        sizes = classes.class_sizes(labels)[:, None]
        mean_size = tf.reduce_mean(sizes, keepdims=True)
        examples = dense(weights, "encoder/example", self.reader(weights, inputs, labels))
        class_vectors = self._with_count(self.pool(examples, classes.membership(labels)), sizes)
        if self.nested:
            task_vector = self.pool(second_network(class_vectors), tf.ones_like(sizes))
        else:
            everything = self.pool(examples, classes.present(labels)[:, None])
            task_vector = second_network(self._with_count(everything, mean_size))
        return class_vectors, self._with_count(task_vector, mean_size)

    def _with_count(self, vectors: tf.Tensor, shots: tf.Tensor) -> tf.Tensor:
        if not self.count_statistic:
            return vectors
        return tf.concat(
            [vectors, tf.math.log(tf.minimum(shots, MOST_SHOTS) / TYPICAL_SHOTS)], axis=1
        )
