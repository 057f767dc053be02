"""Ways to get better features from a frozen backbone, with no more training.

`Views` pools a network's feature maps itself, so it goes innermost. The others wrap any backbone.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from mbtool.nets.backbones.protocol import Backbone, TrainableBackbone
from mbtool.nets.classes import unit
from mbtool.nets.weights import Weights

FOCUS = 0.5  # a standard deviation, in half-widths of the image


class Wrapper(ABC):
    is_frozen, side = True, 1

    def __init__(self, inner: Backbone) -> None:
        self.inner, self.width, self.weight_names = inner, inner.width, inner.weight_names

    def fit(
        self, weights: Weights, inputs: tf.Tensor, labels: tf.Tensor | None = None
    ) -> tuple[tf.Tensor, Weights]:
        return self(weights, inputs), {}

    @abstractmethod
    def __call__(self, weights: Weights, inputs: tf.Tensor) -> tf.Tensor: ...


class Views(Wrapper):
    """The mean of an image's features at several sizes. Every other view is mirrored."""

    def __init__(self, inner: TrainableBackbone, sides: Sequence[int]) -> None:
        super().__init__(inner)
        self.maps, self.sides = inner.maps, sides

    def __call__(self, weights: Weights, inputs: tf.Tensor) -> tf.Tensor:
        features = 0
        for side in self.sides:
            view = tf.cast(tf.image.resize(inputs, (side, side)), inputs.dtype)
            features += unit(_mean_near_centre(self.maps(weights, view)))
            inputs = tf.reverse(inputs, [2])
        return unit(features)


class ClassSubspaceGain(Wrapper):
    """Amplifies the directions that separate the training classes, since they help new ones too."""

    def __init__(self, inner: Backbone, gain: float, class_vectors: str) -> None:
        """`class_vectors` names a weight of [training classes, width]."""
        super().__init__(inner)
        self.gain, self.class_vectors = gain, class_vectors

    def __call__(self, weights: Weights, inputs: tf.Tensor) -> tf.Tensor:
        features, vectors = self.inner(weights, inputs), unit(weights[self.class_vectors])
        directions = vectors - tf.reduce_mean(vectors, axis=0)
        count, width = directions.shape
        along = tf.matmul(features, directions, transpose_b=True) @ directions
        return features + self.gain * (along / max(1, count / width))


class Rotations(Wrapper):
    """The features of an image's quarter turns, side by side.

    The network sees a rotated drawing as another class, so each turn adds new information.
    """

    def __init__(self, inner: Backbone, count: int) -> None:
        super().__init__(inner)
        self.count, self.width = count, count * inner.width

    def __call__(self, weights: Weights, inputs: tf.Tensor) -> tf.Tensor:
        rotated = [inputs, *(tf.image.rot90(inputs, turns) for turns in range(1, self.count))]
        return tf.concat([self.inner(weights, each) for each in rotated], axis=1)


def _mean_near_centre(maps: tf.Tensor) -> tf.Tensor:
    """Average the maps with more weight near the centre, where the subject usually is."""
    offsets = (2 * np.arange(maps.shape[1]) + 1) / maps.shape[1] - 1
    bell = np.exp(-((offsets / FOCUS) ** 2) / 2)
    return tf.reduce_mean(maps * np.outer(bell, bell)[..., None], axis=[1, 2])
