"""Many independent draws from one stateless seed."""

import itertools
from typing import Any

import keras
import tensorflow as tf

from mbtool.nets import kernels
from mbtool.nets.kernels.xla import RANDOM_ALGORITHM


class Randomness:
    """Random tensors that depend on a seed and on the order of the calls, and on nothing else.

    Each method takes the result's shape as its arguments.

    Args:
        seed: [2], of int64, as `adapt` and `episode_loss` receive it.

    Examples:
        >>> random = Randomness(tf.constant([1, 2], tf.int64))
        >>> random.normal(3, 4).shape
        TensorShape([3, 4])
    """

    def __init__(self, seed: tf.Tensor) -> None:
        self._seed = seed
        # It counts while a graph is traced, so each call in the graph gets its own seed.
        self._draws = itertools.count()

    def seed(self) -> tf.Tensor:
        """A new seed, [2], independent of the others."""
        return tf.random.fold_in(self._seed, next(self._draws), RANDOM_ALGORITHM)

    def normal(self, *shape: Any) -> tf.Tensor:
        """Draws with a mean of 0 and a standard deviation of 1."""
        return kernels.current().normal(shape, self.seed())

    def uniform(self, *shape: Any) -> tf.Tensor:
        """Draws between 0 and 1."""
        return kernels.current().uniform(shape, self.seed())

    def integers(self, count: Any, below: Any) -> tf.Tensor:
        """[count]: whole numbers from 0 to `below` - 1."""
        return tf.random.stateless_uniform(
            [count], self.seed(), 0, below, tf.int32, alg=RANDOM_ALGORITHM
        )

    def coins(self, chance: float, *shape: Any) -> tf.Tensor:
        """1 with the given chance, and otherwise 0."""
        return tf.cast(self.uniform(*shape) < chance, keras.config.floatx())

    def sometimes(self, chance: float) -> tf.Tensor:
        """Draw a scalar that is uniform from 0 to 1 with the given chance, and otherwise 0."""
        return self.coins(chance) * self.uniform()
