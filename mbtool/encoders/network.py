"""A pretrained encoder in TensorFlow: its family's network, and the pooling of its outputs."""

import math
from pathlib import Path

import numpy as np
import tensorflow as tf

from mbtool.encoders.protocol import LayerOutput
from mbtool.encoders.registry import family_in
from mbtool.episode import Pretrained

FOCUS = 0.4  # of the mean near the centre: a standard deviation, in half-widths of the image
PATCH_LAYERS = {0: 1.0, 1: 1.2, 3: 0.8}  # the outputs that make up a patch, with their weights


class PretrainedNetwork:
    """Call `encode`: [images, size, size, 3] bytes to [images, features], then any patches."""

    def __init__(self, folder: Path, encoder: Pretrained) -> None:
        (self.family, config), self.size = family_in(folder), encoder.size
        self.layered, self.patches = bool(encoder.block_width), encoder.patches
        self.network = self.family.network(folder, config, self.size, self.layered)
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
            blocks = [_unit(block) for blocks in by_pooling for block in blocks]
            return tf.concat([*blocks, _fused(outputs)] if self.patches else blocks, axis=1)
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


def _fused(outputs: list[LayerOutput]) -> tf.Tensor:
    """[images, patches x width]: each patch as one vector, for the price of one layer's.

    Each layer is rolled along its width before they are added, so that they barely interfere.
    """
    _, count, width = outputs[0].patches.shape
    rolled = []
    for turn, (layer, weight) in enumerate(PATCH_LAYERS.items()):
        patches, cut = weight * _unit(outputs[layer].patches), turn * width // len(PATCH_LAYERS)
        rolled.append(tf.concat([patches[..., cut:], patches[..., :cut]], 2) if cut else patches)
    return tf.reshape(_unit(sum(rolled[1:], rolled[0])), [-1, count * width])


def _unit(vectors: tf.Tensor) -> tf.Tensor:
    return tf.math.l2_normalize(vectors, axis=-1, epsilon=1e-6)
