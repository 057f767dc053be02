"""Folds in NumPy and in a graph, against dealing them by hand."""

from collections import Counter

import keras
import numpy as np
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from mbtool.heuristics.folds import deal_into_folds

in_a_graph = tf.function(
    lambda labels: deal_into_folds(labels, 3, keras.ops),
    input_signature=[tf.TensorSpec([None], tf.int32)],
    autograph=False,
)


@given(st.lists(st.integers(0, 6), min_size=1, max_size=40))
def test_each_class_is_dealt_round_the_folds(labels):
    sizes = Counter(labels)
    by_hand = [labels[:at].count(c) % 3 if sizes[c] > 1 else -1 for at, c in enumerate(labels)]
    assert deal_into_folds(np.int32(labels), 3, np).tolist() == by_hand
    assert in_a_graph(np.int32(labels)).numpy().tolist() == by_hand
