"""The backbone for inputs that are features already."""

import tensorflow as tf

from mbtool.nets.weights import Weights


class Passthrough:
    def __init__(self, width: int) -> None:
        # This does not count as frozen, since computing its features ahead would save nothing.
        self.width, self.is_frozen = width, False
        self.side, self.weight_names = 1, list[str]()

    def fit(
        self, weights: Weights, inputs: tf.Tensor, labels: tf.Tensor | None = None
    ) -> tuple[tf.Tensor, Weights]:
        return self(weights, inputs), {}

    def __call__(self, weights: Weights, inputs: tf.Tensor) -> tf.Tensor:
        return inputs
