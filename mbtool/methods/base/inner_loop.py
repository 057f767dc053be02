"""Gradient steps on a task, which an outer tape can differentiate through."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import tensorflow as tf

Nest = TypeVar("Nest")  # any nest of tensors, usually weights by name
Loss = Callable[[Any], tf.Tensor]


def descend(
    weights: Nest, loss: Loss, schedule: Iterable[Nest], clip: tf.Tensor | float | None = None
) -> Nest:
    """Take one gradient step for each entry of `schedule`, which gives each weight's step size."""

    def step(weight: tf.Tensor, size: tf.Tensor, gradient: tf.Tensor) -> tf.Tensor:
        return weight - size * (
            gradient if clip is None else tf.clip_by_value(gradient, -clip, clip)
        )

    for step_sizes in schedule:
        # The tape watches copies, so that a loss that also reads the starting weights directly
        # treats those as constants.
        weights = tf.nest.map_structure(tf.identity, weights)
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(weights)
            value = loss(weights)
        gradients = tape.gradient(value, weights, unconnected_gradients="zero")
        weights = tf.nest.map_structure(step, weights, step_sizes, gradients)
    return weights
