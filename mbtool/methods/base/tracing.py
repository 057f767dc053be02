"""What lets one traced graph serve episodes of every size."""

import keras
import numpy as np
import tensorflow as tf

from mbtool.episode import Episode, Examples, InputFormat

SEED_SPEC = tf.TensorSpec([2], tf.int64)


def episode_spec(inputs: InputFormat, tasks: int = 1) -> Episode:
    """Describe an episode's tensors. With several tasks, they are stacked along a first axis."""
    floats, leading = keras.config.floatx(), [tasks, None] if tasks > 1 else [None]
    examples = Examples(
        tf.TensorSpec([*leading, *inputs.example_shape], floats),
        tf.TensorSpec(leading, floats if inputs.is_regression else tf.int32),
    )
    return Episode(examples, examples)


def seed_for(seed: int, index: int) -> np.ndarray:
    """Make the seed of one step or episode, which does not depend on what ran before it."""
    return np.array([seed, index], dtype=np.int64)
