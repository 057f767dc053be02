"""The classifiers that methods adapt: a whole network, or a head set from the class means."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import tensorflow as tf

from mbtool.episode import Examples, InputFormat
from mbtool.nets import classes
from mbtool.nets.convnet import ConvNet
from mbtool.nets.weights import Variables, Weights, dense
from mbtool.settings.recipe import Network


class Task(NamedTuple):
    """A support set, with all that adaptation cannot change computed once."""

    support: Examples  # as `Learner.encode` gives it
    context: Weights  # what `encode` needs to treat queries alike
    initial: Weights  # theta: the weights to adapt


class Learner(ABC):
    """Each `weights` argument holds the shared variables, overlaid by the task's own tensors."""

    shapes: dict[str, tuple[int, ...]]  # of the adapted weights; 1 stands for any number of ways

    def __init__(self, settings: Network, inputs: InputFormat, variables: Variables) -> None:
        self.settings = settings
        self.net = ConvNet(settings.blocks, inputs.shape, variables)

    @abstractmethod
    def begin(self, weights: Weights, support: Examples) -> Task: ...

    @abstractmethod
    def support_outputs(self, weights: Weights, task: Task) -> tf.Tensor:
        """[support, ways]: what the inner loop's loss is taken on."""

    def finish(self, adapted: Weights, task: Task) -> Weights:
        """The adapted weights, and whatever else of them a query needs."""
        return adapted

    def encode(self, weights: Weights, inputs: tf.Tensor) -> tf.Tensor:
        """The part of the way from inputs to outputs that adaptation leaves alone."""
        return inputs

    def embed(self, weights: Weights, encoded: tf.Tensor) -> tf.Tensor:
        """[examples, features]"""
        return encoded

    def outputs(self, weights: Weights, encoded: tf.Tensor) -> tf.Tensor:
        """[examples, ways]"""
        return dense(weights, "head", self.embed(weights, encoded))

    def _query_features(self, weights: Weights, inputs: tf.Tensor) -> tf.Tensor:
        if self.settings.transductive:
            return self.net.fit(weights, inputs)[0]
        return self.net(weights, inputs)


class WholeNetwork(Learner):
    """Every weight is adapted, and the head has a fixed number of ways."""

    def __init__(
        self, settings: Network, inputs: InputFormat, variables: Variables, ways: int
    ) -> None:
        super().__init__(settings, inputs, variables)
        variables.add_dense("head", self.net.width, ways, gain=0.1)
        adapted = variables.under("net/", "head/")
        self.shapes = {name: tuple(variable.shape) for name, variable in adapted.items()}

    def begin(self, weights: Weights, support: Examples) -> Task:
        return Task(support, context={}, initial={name: weights[name] for name in self.shapes})

    def support_outputs(self, weights: Weights, task: Task) -> tf.Tensor:
        return dense(weights, "head", self.net.fit(weights, task.support.inputs)[0])

    def finish(self, adapted: Weights, task: Task) -> Weights:
        return adapted | self.net.fit(adapted, task.support.inputs)[1]

    def embed(self, weights: Weights, encoded: tf.Tensor) -> tf.Tensor:
        return self._query_features(weights, encoded)


class EuclideanHead(Learner):
    """Only the head is adapted. It starts as minus the squared distance to each class's mean."""

    def __init__(self, settings: Network, inputs: InputFormat, variables: Variables) -> None:
        super().__init__(settings, inputs, variables)
        self.shapes = {"head/kernel": (self.net.width, 1), "head/bias": (1,)}

    def begin(self, weights: Weights, support: Examples) -> Task:
        features, moments = self.net.fit(weights, support.inputs)
        means = classes.class_means(features, support.targets)
        head = {"head/kernel": 2 * tf.transpose(means), "head/bias": -tf.reduce_sum(means**2, 1)}
        return Task(Examples(features, support.targets), moments, head)

    def support_outputs(self, weights: Weights, task: Task) -> tf.Tensor:
        return self.outputs(weights, task.support.inputs)

    def encode(self, weights: Weights, inputs: tf.Tensor) -> tf.Tensor:
        return self._query_features(weights, inputs)


class CosineHead(Learner):
    """Only the head is adapted. It starts as the cosine to each class's mean.

    Features are centred on the task, and whitened by its within-class scatter S: multiplied by
    (I + S / shrinkage)^(-1/2). So whatever varies within this task's classes counts for less.
    """

    def __init__(self, settings: Network, inputs: InputFormat, variables: Variables) -> None:
        super().__init__(settings, inputs, variables)
        self.shapes = {"head/kernel": (self.net.width, 1), "head/bias": (1,)}
        variables.add("head/log_sharpness", math.log(20))
        # At the queries' sharpness the support set is already fitted, and gives no gradient.
        variables.add("head/log_support_sharpness", math.log(3.5))

    def begin(self, weights: Weights, support: Examples) -> Task:
        features, context = self.net.fit(weights, support.inputs)
        labels = support.targets
        context["head/centre"] = tf.reduce_mean(classes.class_means(features, labels), axis=0)
        directions = classes.unit(features - context["head/centre"])
        residuals = directions - classes.per_example(
            classes.class_means(directions, labels), labels
        )
        scatter = tf.matmul(residuals, residuals, transpose_a=True)
        identity = tf.eye(self.net.width, dtype=scatter.dtype)
        context["head/scatter_root"] = tf.linalg.cholesky(
            identity + scatter / self.settings.shrinkage
        )
        whitened = _whiten(context, features)
        prototypes = classes.unit(classes.class_sums(whitened, labels))
        head = {
            "head/kernel": tf.transpose(prototypes),
            "head/bias": tf.zeros_like(prototypes[:, 0]),
        }
        return Task(Examples(whitened, labels), context, head)

    def support_outputs(self, weights: Weights, task: Task) -> tf.Tensor:
        sharpness = tf.exp(weights["head/log_support_sharpness"])
        return sharpness * dense(weights, "head", task.support.inputs)

    def encode(self, weights: Weights, inputs: tf.Tensor) -> tf.Tensor:
        return _whiten(weights, self._query_features(weights, inputs))

    def outputs(self, weights: Weights, encoded: tf.Tensor) -> tf.Tensor:
        return tf.exp(weights["head/log_sharpness"]) * dense(weights, "head", encoded)


def build_learner(
    settings: Network, inputs: InputFormat, variables: Variables, ways: int
) -> Learner:
    if settings.head == "linear":
        return WholeNetwork(settings, inputs, variables, ways)
    head = CosineHead if settings.head == "cosine" else EuclideanHead
    return head(settings, inputs, variables)


def _whiten(context: Weights, features: tf.Tensor) -> tf.Tensor:
    centred = tf.transpose(features - context["head/centre"])
    whitened = tf.linalg.triangular_solve(context["head/scatter_root"], centred)
    return classes.unit(tf.transpose(whitened))
