"""Fully connected layers."""

import itertools
from collections.abc import Sequence

import tensorflow as tf

from mbtool.nets.weights import Variables, Weights, dense


class Mlp:
    """Hidden layers `NAME/layerN`, and a last linear one."""

    def __init__(
        self,
        name: str,
        sizes: Sequence[int],
        activation: str,
        variables: Variables,
        last_gain: float = 1.0,
        first_gain: float = 1.0,
    ) -> None:
        self.activation = getattr(tf.nn, activation)
        self.layers = [f"{name}/layer{index}" for index in range(len(sizes) - 1)]
        gains = {self.layers[0]: first_gain, self.layers[-1]: last_gain}
        for layer, (inputs, outputs) in zip(self.layers, itertools.pairwise(sizes), strict=True):
            variables.add_dense(layer, inputs, outputs, gains.get(layer, 1))

    def hidden(self, weights: Weights, inputs: tf.Tensor) -> tf.Tensor:
        for layer in self.layers[:-1]:
            inputs = self.activation(dense(weights, layer, inputs))
        return inputs

    def __call__(self, weights: Weights, inputs: tf.Tensor) -> tf.Tensor:
        return dense(weights, self.layers[-1], self.hidden(weights, inputs))
