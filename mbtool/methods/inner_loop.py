"""Gradient steps on a task, which an outer tape can differentiate through."""

from collections.abc import Callable, Iterable

import tensorflow as tf

from mbtool.nets.weights import Weights


def descend(
    weights: Weights,
    loss: Callable[[Weights], tf.Tensor],
    schedule: Iterable[Weights],
    clip: tf.Tensor | float | None = None,
) -> Weights:
    """One step for each entry of the schedule, which holds every weight's step size."""
    for step_sizes in schedule:
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(weights)
            value = loss(weights)
        gradients = tape.gradient(value, weights, unconnected_gradients="zero")
        if clip is not None:
            gradients = {name: tf.clip_by_value(gradients[name], -clip, clip) for name in weights}
        weights = {name: weights[name] - step_sizes[name] * gradients[name] for name in weights}
    return weights
