"""A pretrained encoder in TensorFlow: its family's network, and the pooling of its outputs."""

import math
from pathlib import Path

import numpy as np
import tensorflow as tf

from mbtool.encoders.protocol import LayerOutput
from mbtool.encoders.registry import family_in

FOCUS = 0.4  # of the mean near the centre: a standard deviation, in half-widths of the image


class PretrainedNetwork:
    """Call `encode`: [images, size, size, 3] bytes to [images, features]."""

    def __init__(self, folder: Path, size: int, layered: bool) -> None:
        (self.family, config), self.size, self.layered = family_in(folder), size, layered
        self.network = self.family.network(folder, config, size, layered)
        self.encode = self._traced(batch=None)

    def as_litert(self) -> bytes:
        """The network as a LiteRT model for one image, which on a CPU is as fast as any batch."""
        single = self._traced(batch=1).get_concrete_function()
        converter = tf.lite.TFLiteConverter.from_concrete_functions([single])
        return bytes(converter.convert())

    def _traced(self, batch: int | None) -> tf.types.experimental.PolymorphicFunction:
        signature = [tf.TensorSpec([batch, self.size, self.size, 3], tf.uint8)]
        return tf.function(self._encode, input_signature=signature, autograph=False)

    def _encode(self, pixels: tf.Tensor) -> tf.Tensor:
        outputs = self.network(tf.cast(pixels, tf.float32) / 255)
        if self.layered:
            by_pooling = zip(*map(_poolings, outputs), strict=True)
            return tf.concat([_unit(block) for blocks in by_pooling for block in blocks], axis=1)
        summary, patches = outputs[-1]
        if self.family.summary_is_mean:
            return _unit(summary)
        return _unit(tf.concat([_unit(summary), _unit(tf.reduce_mean(patches, axis=1))], axis=1))


def _poolings(output: LayerOutput) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The summary, the patches' mean near the centre, where subjects are, and their spread."""
    side = math.isqrt(output.patches.shape[1])
    bell = np.exp(-((((2 * np.arange(side) + 1) / side - 1) / FOCUS) ** 2) / 2)
    near_centre = tf.reduce_sum(output.patches * np.outer(bell, bell).reshape(-1, 1), axis=1)
    return output.summary, near_centre, tf.math.reduce_std(output.patches, axis=1)


def _unit(vectors: tf.Tensor) -> tf.Tensor:
    return tf.math.l2_normalize(vectors, axis=-1, epsilon=1e-6)
