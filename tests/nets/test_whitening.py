import numpy as np
import pytest
import tensorflow as tf

from mbtool.nets.heads.whitening import whitening_for


@tf.function(input_signature=[tf.TensorSpec([None, 5], tf.float64)])
def precision_and_slope(rows):
    with tf.GradientTape() as tape:
        tape.watch(rows)
        root = whitening_for(rows)(tf.eye(5, dtype=tf.float64))
        trace = tf.reduce_sum(root**2)
    return root @ tf.transpose(root), tape.gradient(trace, rows)


@pytest.mark.parametrize("count", [1, 5, 9])
def test_one_graph_whitens_fewer_and_more_examples_than_features(count):
    rows = np.random.default_rng(0).normal(size=(count, 5))
    exact = np.linalg.inv(np.eye(5) + rows.T @ rows)
    precision, slope = precision_and_slope(rows)
    np.testing.assert_allclose(precision, exact, atol=1e-12)
    np.testing.assert_allclose(slope, -2 * rows @ exact @ exact, atol=1e-12)
