"""Many independent draws from one stateless seed."""

import itertools
from typing import Any

import keras
import tensorflow as tf


class Randomness:
    def __init__(self, seed: tf.Tensor) -> None:
        self._seed = seed
        self._draws = itertools.count()  # counts while tracing, so each call site has its own

    def seed(self) -> tf.Tensor:
        return tf.random.fold_in(self._seed, next(self._draws))

    def normal(self, *shape: Any) -> tf.Tensor:
        return tf.random.stateless_normal(shape, self.seed(), dtype=keras.config.floatx())

    def uniform(self, *shape: Any) -> tf.Tensor:
        return tf.random.stateless_uniform(shape, self.seed(), dtype=keras.config.floatx())

    def integers(self, count: Any, below: Any) -> tf.Tensor:
        return tf.random.stateless_uniform([count], self.seed(), 0, below, tf.int32)

    def coins(self, chance: float, *shape: Any) -> tf.Tensor:
        """1 with the given chance, and otherwise 0."""
        return tf.cast(self.uniform(*shape) < chance, keras.config.floatx())

    def sometimes(self, chance: float) -> tf.Tensor:
        """A uniform strength with the given chance, and otherwise 0."""
        return self.coins(chance) * self.uniform()
