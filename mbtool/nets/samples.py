"""Mapping over the first axis of a nest of tensors."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from mbtool.nets import kernels


def for_each_sample(
    function: Callable[[Any], Any], sampled: Any, as_one_batch: bool = False
) -> Any:
    """Apply the function to each slice, and stack its results, which are floats."""
    if tf.nest.flatten(sampled)[0].shape[0] == 1:
        result = function(tf.nest.map_structure(lambda value: value[0], sampled))
        return tf.nest.map_structure(lambda value: value[None], result)
    if as_one_batch:
        return tf.vectorized_map(function, sampled)
    return kernels.current().map(function, sampled)
