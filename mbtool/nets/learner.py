"""A learner is the predictor that a method adapts to a task."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from mbtool.episode import Examples
from mbtool.nets.weights import Weights, dense

Nll = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]  # of outputs and targets


class Task(NamedTuple):
    """A support set, with all that adaptation cannot change computed once."""

    support: Examples  # as `Learner.encode` gives it
    context: Weights  # what `encode` needs to treat queries alike
    initial: Weights  # theta: the weights to adapt


class Learner(ABC):
    """Each `weights` argument holds the shared variables, overlaid by the task's own tensors."""

    shapes: dict[str, tuple[int, ...]]  # of the adapted weights
    body: frozenset[str] = frozenset()  # those of them that take `inner.body_share` of a step
    class_by_class = False  # then their last axis is the classes, and `shapes` has 1 for it

    @property
    def tied_shapes(self) -> dict[str, tuple[int, ...]]:
        """Of what is learned beside each weight, such as its step size. An axis of 1 is shared."""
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
        """[support, features]: vectors whose products say how alike two examples are at first."""
        return task.support.inputs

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
        """[examples, outputs]"""
        return dense(weights, "head", self.embed(weights, encoded))

    def over_samples(self, function: Callable[[Weights], Any], sampled: Weights) -> Any:
        """Apply the above to weights whose first axis is samples: all at once, by broadcasting."""
        return function(sampled)
