"""Mapping over the first axis of a nest of tensors."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf


def for_each_sample(function: Callable[[Any], Any], sampled: Any) -> Any:
    """Apply the function to each slice, and stack its results, which are floats."""
    result = function(tf.nest.map_structure(lambda value: value[0], sampled))
    if tf.nest.flatten(sampled)[0].shape[0] == 1:  # no loop to differentiate through
        return tf.nest.map_structure(lambda value: value[None], result)
    dtypes = tf.nest.map_structure(lambda _: tf.as_dtype(keras.config.floatx()), result)
    return tf.map_fn(function, sampled, fn_output_signature=dtypes, parallel_iterations=2)
