"""Many independent draws from one stateless seed.

XLA makes other floats of the same random bits, so under XLA they are made here, as the graph would.
"""

import itertools
import math
from typing import Any

import keras
import tensorflow as tf

from mbtool.nets.target import is_compiling

MANTISSA = 1 << 23
ALGORITHM = "philox"  # left open, XLA picks another than the plain graph


class Randomness:
    def __init__(self, seed: tf.Tensor) -> None:
        self._seed = seed
        self._draws = itertools.count()  # counts while tracing, so each call site has its own

    def seed(self) -> tf.Tensor:
        return tf.random.fold_in(self._seed, next(self._draws), ALGORITHM)

    def normal(self, *shape: Any) -> tf.Tensor:
        if not is_compiling():
            return tf.random.stateless_normal(shape, self.seed(), dtype=keras.config.floatx())
        size = tf.reduce_prod(tf.cast(shape, tf.int32))
        first, second = tf.unstack(self.uniform((size + 1) // 2, 2), 2, axis=1)
        radius, angle = tf.sqrt(-2 * tf.math.log(tf.maximum(first, 1e-7))), 2 * math.pi * second
        pairs = tf.stack([radius * tf.sin(angle), radius * tf.cos(angle)], axis=1)  # Box-Muller
        return tf.reshape(tf.reshape(pairs, [-1])[:size], shape)

    def uniform(self, *shape: Any) -> tf.Tensor:
        if not is_compiling():
            return tf.random.stateless_uniform(shape, self.seed(), dtype=keras.config.floatx())
        bits = tf.random.stateless_uniform(shape, self.seed(), None, None, tf.uint32, alg=ALGORITHM)
        return tf.cast(tf.bitwise.bitwise_and(bits, MANTISSA - 1), keras.config.floatx()) / MANTISSA

    def integers(self, count: Any, below: Any) -> tf.Tensor:
        return tf.random.stateless_uniform([count], self.seed(), 0, below, tf.int32, alg=ALGORITHM)

    def coins(self, chance: float, *shape: Any) -> tf.Tensor:
        """1 with the given chance, and otherwise 0."""
        return tf.cast(self.uniform(*shape) < chance, keras.config.floatx())

    def sometimes(self, chance: float) -> tf.Tensor:
        """A uniform strength with the given chance, and otherwise 0."""
        return self.coins(chance) * self.uniform()
