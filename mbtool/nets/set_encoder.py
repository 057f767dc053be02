"""The Set-of-Sets encoder of Bayesian TAML (section 4.1 and appendix A.3)."""

import math

import numpy as np
import tensorflow as tf

from mbtool.episode import InputFormat
from mbtool.nets import classes
from mbtool.nets.convolution import convolve, max_pool
from mbtool.nets.weights import Variables, Weights, dense

EXAMPLE_WIDTH, HIDDEN_WIDTH, CLASS_WIDTH = 64, 128, 32
VARIANCE_FLOOR = 1e-2  # keeps a class of one image, whose moments are 0/0, finite
HIGHER_MOMENT_SCALE = 0.1  # skewness and kurtosis would otherwise drown the rest at first
TYPICAL_SHOTS = 6
MOST_SHOTS = 20.0  # a user's hundreds would take the networks far outside what they have seen


def statistics_pooling(values: tf.Tensor, members: tf.Tensor) -> tf.Tensor:
    """[examples, n] to [sets, 4 n]: each set's mean, variance, skewness and kurtosis.

    `members` [examples, sets] says which set each example is in.
    """
    averaging = tf.transpose(members / tf.reduce_sum(members, axis=0))
    mean = averaging @ values
    centred = values - members @ mean
    variance = averaging @ (centred * centred)
    scores = centred * tf.math.rsqrt(members @ variance + VARIANCE_FLOOR)
    squares = scores * scores
    higher = averaging @ tf.concat([squares * scores, squares * squares], axis=1)
    return tf.concat([mean, variance, HIGHER_MOMENT_SCALE * higher], axis=1)


class PixelReader:
    """The paper's NN_1 up to its last layer: two small convolutions."""

    CHANNELS = 10

    def __init__(self, inputs: InputFormat, variables: Variables) -> None:
        for layer, channels in enumerate((inputs.channels, self.CHANNELS)):
            variables.add_kernel(f"encoder/conv{layer}/kernel", (3, 3, channels, self.CHANNELS))
            variables.add(f"encoder/conv{layer}/bias", np.zeros(self.CHANNELS))
        self.width = math.ceil(inputs.size / 4) ** 2 * self.CHANNELS

    def __call__(self, weights: Weights, images: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        for name in ("encoder/conv0", "encoder/conv1"):
            images = max_pool(convolve(images, weights[f"{name}/kernel"]), 2)
            images = tf.nn.relu(images + weights[f"{name}/bias"])
        return tf.reshape(images, [-1, self.width])


class SimilarityReader:
    """NN_1 on where an example lies among the classes, which means the same on any data set."""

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
        description = tf.concat([4 * cosines, has_classmates], axis=1)  # about unit spread
        return tf.nn.relu(dense(weights, "encoder/similarities", description))


class SetOfSets:
    """s_c = pool(NN_1(x) for x in class c), and v = pool(NN_2(s_c) for each class)."""

    def __init__(
        self, reader: PixelReader | SimilarityReader, count_statistic: bool, variables: Variables
    ) -> None:
        self.reader, self.count_statistic = reader, count_statistic
        self.class_width = 4 * EXAMPLE_WIDTH + count_statistic
        self.task_width = 4 * CLASS_WIDTH + count_statistic
        variables.add_dense("encoder/example", reader.width, EXAMPLE_WIDTH)
        variables.add_dense("encoder/hidden", self.class_width, HIDDEN_WIDTH)
        variables.add_dense("encoder/class", HIDDEN_WIDTH, CLASS_WIDTH)

    def __call__(
        self, weights: Weights, inputs: tf.Tensor, labels: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The class vectors [ways, class_width] and the task vector [1, task_width]."""
        sizes = classes.class_sizes(labels)[:, None]
        examples = dense(weights, "encoder/example", self.reader(weights, inputs, labels))
        class_vectors = self._with_count(
            statistics_pooling(examples, classes.membership(labels)), sizes
        )
        hidden = tf.nn.relu(dense(weights, "encoder/hidden", class_vectors))
        one_set = tf.ones_like(sizes)
        task_vector = statistics_pooling(dense(weights, "encoder/class", hidden), one_set)
        return class_vectors, self._with_count(task_vector, tf.reduce_mean(sizes, keepdims=True))

    def _with_count(self, vectors: tf.Tensor, shots: tf.Tensor) -> tf.Tensor:
        if not self.count_statistic:
            return vectors
        return tf.concat(
            [vectors, tf.math.log(tf.minimum(shots, MOST_SHOTS) / TYPICAL_SHOTS)], axis=1
        )
