"""A pretrained encoder's network, through keras-hub."""

from pathlib import Path

import keras_hub
import tensorflow as tf

from mbtool.encoders.registry import family_in


class PretrainedNetwork:
    """Call `encode`: [images, size, size, 3] bytes to [images, features] of unit length."""

    def __init__(self, folder: Path, size: int) -> None:
        self.family = family_in(folder)
        self.backbone = keras_hub.models.Backbone.from_preset(
            str(folder.resolve()), image_shape=(size, size, 3)
        )
        signature = [tf.TensorSpec([None, size, size, 3], tf.uint8)]
        self.encode = tf.function(self._encode, input_signature=signature, autograph=False)

    def _encode(self, pixels: tf.Tensor) -> tf.Tensor:
        images = self.family.preprocess(tf.cast(pixels, tf.float32) / 255)
        inputs = tf.nest.pack_sequence_as(self.backbone.input, [images])
        return self.family.pool(self.backbone(inputs, training=False))
