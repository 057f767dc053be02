"""Multiplying by a square root of (I + A'A)^-1, for a matrix A of [examples, width]."""

from typing import NamedTuple

import tensorflow as tf


class Whitening(NamedTuple):
    """Maps x to x - x left' right. It uses only matrix products, so that TFLite can run it."""

    left: tf.Tensor
    right: tf.Tensor

    def __call__(self, vectors: tf.Tensor) -> tf.Tensor:
        return vectors - tf.matmul(vectors, self.left, transpose_b=True) @ self.right


def whitening_for(rows: tf.Tensor) -> Whitening:
    """Factorises the smaller of AA' and A'A."""
    count, width = rows.shape
    if count is not None:
        return _by_examples(rows) if count <= width else _by_features(rows, width)
    # The count is unknown while tracing, and tf.cond's gradient mixes up the shapes of its
    # branches. So both forms run, and the unwanted one is given an empty matrix.
    count = tf.shape(rows)[0]
    is_few = tf.cast(count <= width, tf.int32)
    both = _by_examples(rows[: is_few * count]), _by_features(rows, (1 - is_few) * width)
    return Whitening(*(tf.concat(parts, axis=0) for parts in zip(*both, strict=True)))


def _by_examples(rows: tf.Tensor) -> Whitening:
    """Andrews (1968): with LL' = I + AA', a root is I - A' L'^-1 (L + I)^-1 A."""
    # This root's axes turn with the order of the rows, so they are put in an order of their own.
    rows = tf.gather(rows, tf.argsort(tf.reduce_sum(rows, axis=1)))
    identity = tf.eye(tf.shape(rows)[0], dtype=rows.dtype)
    root = tf.linalg.cholesky(identity + tf.matmul(rows, rows, transpose_b=True))
    return Whitening(*(tf.linalg.triangular_solve(each, rows) for each in (root, root + identity)))


def _by_features(rows: tf.Tensor, size: tf.Tensor | int) -> Whitening:
    identity, columns = tf.eye(size, rows.shape[1], dtype=rows.dtype), rows[:, :size]
    root = tf.linalg.cholesky(identity[:, :size] + tf.matmul(columns, columns, transpose_a=True))
    return Whitening(identity - tf.linalg.triangular_solve(root, identity), identity)
