"""Multiplying by a square root of (I + A'A)^-1, for a matrix A of [examples, width]."""

from typing import NamedTuple

import tensorflow as tf


class Whitening(NamedTuple):
    """x - (x left') right. Plain products, so that answering a query takes only what TFLite has."""

    left: tf.Tensor
    right: tf.Tensor

    def __call__(self, vectors: tf.Tensor) -> tf.Tensor:
        return vectors - tf.matmul(vectors, self.left, transpose_b=True) @ self.right


def whitening_for(rows: tf.Tensor) -> Whitening:
    """Factorises the smaller of AA' and A'A."""
    count, width = rows.shape
    if count is not None:
        return _by_examples(rows) if count <= width else _by_features(rows)
    return tf.cond(
        tf.shape(rows)[0] <= width, lambda: _by_examples(rows), lambda: _by_features(rows)
    )


def _by_examples(rows: tf.Tensor) -> Whitening:
    """Andrews (1968): with LL' = I + AA', a root is I - A' L'^-1 (L + I)^-1 A."""
    identity = tf.eye(tf.shape(rows)[0], dtype=rows.dtype)
    root = tf.linalg.cholesky(identity + tf.matmul(rows, rows, transpose_b=True))
    return Whitening(*(tf.linalg.triangular_solve(each, rows) for each in (root, root + identity)))


def _by_features(rows: tf.Tensor) -> Whitening:
    identity = tf.eye(rows.shape[1], dtype=rows.dtype)
    root = tf.linalg.cholesky(identity + tf.matmul(rows, rows, transpose_a=True))
    return Whitening(identity - tf.linalg.triangular_solve(root, identity), identity)
