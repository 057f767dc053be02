"""A learner is the predictor that a method adapts to a task."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from mbtool.episode import Examples
from mbtool.nets.weights import Weights, dense

Nll = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]  # it takes outputs and targets


class Task(NamedTuple):
    """A support set, with all that adaptation cannot change computed once."""

    support: Examples  # as `Learner.encode` gives it
    context: Weights  # what `encode` needs to treat the queries as it did the support set
    initial: Weights  # theta: the weights to adapt


class Learner(ABC):
    """Each `weights` argument holds the shared variables, overlaid by the task's own tensors."""

    shapes: dict[str, tuple[int, ...]]  # of the adapted weights
    body: frozenset[str] = frozenset()  # the adapted weights whose step `inner.body_share` scales
    # If true, the last axis of each adapted weight is the classes, and `shapes` gives it as 1.
    class_by_class = False

    @property
    def tied_shapes(self) -> dict[str, tuple[int, ...]]:
        """The shapes of values learned for each weight, such as its step size.

        Along an axis of length 1, the weight's entries share one value.
        """
        return self.shapes

    @abstractmethod
    def begin(self, weights: Weights, support: Examples) -> Task:
        """Start on a task.

        Args:
            weights: The method's weights, from `variables.read()`.
            support: The task's labelled examples.

        Returns:
            The task. Its `initial` holds the weights to adapt: a whole network, a head or a
            regressor, as the recipe says.

        Examples:
            >>> task = method.learner.begin(method.variables.read(), episode.support)
            >>> sorted(task.initial)
            ['head/bias', 'head/kernel']
        """

    def support_outputs(self, weights: Weights, task: Task) -> tf.Tensor:
        """[support, outputs]"""
        return self.outputs(weights, task.support.inputs)

    def support_losses(self, weights: Weights, task: Task, nll: Nll) -> tf.Tensor:
        """[support]: what the inner loop descends."""
        return nll(self.support_outputs(weights, task), task.support.targets)

    def directions(self, weights: Weights, task: Task) -> tf.Tensor:
        """[support, features]: vectors whose dot products give similarities before adaptation."""
        return task.support.inputs

    def finish(self, adapted: Weights, task: Task) -> Weights:
        """Return the adapted weights, with anything derived from them that queries need."""
        return adapted

    def encode(self, weights: Weights, inputs: tf.Tensor) -> tf.Tensor:
        """Apply the first part of the model, which adaptation does not change."""
        return inputs

    def embed(self, weights: Weights, encoded: tf.Tensor) -> tf.Tensor:
        """[examples, features]"""
        return encoded

    def outputs(self, weights: Weights, encoded: tf.Tensor) -> tf.Tensor:
        """[examples, outputs]"""
        return dense(weights, "head", self.embed(weights, encoded))

    def over_samples(self, function: Callable[[Weights], Any], sampled: Weights) -> Any:
        """Apply `function` to weights whose first axis is the samples, at once by broadcasting."""
        return function(sampled)
