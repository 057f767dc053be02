"""A pretrained encoder, through keras-hub."""

import json
from pathlib import Path

import keras_hub
import tensorflow as tf

from mbtool.errors import UsageError
from mbtool.nets.classes import unit

IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class PretrainedEncoder:
    """Call `encode`: [images, size, size, 3] bytes to [images, features] of unit length."""

    def __init__(self, folder: Path, size: int) -> None:
        config = json.loads((folder / "config.json").read_bytes())
        is_dino = config.get("model_type") == "dinov2"
        is_resnet = str(config.get("architecture")).startswith("resnet")
        # Keras's own format names classes to import, and so could run anything.
        if "registered_name" in config or not (is_dino or is_resnet):
            raise UsageError(
                f"{folder} holds a kind of model that mbtool cannot use.",
                "Name a DINOv2 in the format of Transformers, or a ResNet in that of timm.",
            )
        self.backbone = keras_hub.models.Backbone.from_preset(
            str(folder.resolve()), image_shape=(size, size, 3)
        )
        signature = [tf.TensorSpec([None, size, size, 3], tf.uint8)]
        self.encode = tf.function(self._encode, input_signature=signature, autograph=False)

    def _encode(self, pixels: tf.Tensor) -> tf.Tensor:
        images = (tf.cast(pixels, tf.float32) / 255 - IMAGENET_MEAN) / IMAGENET_DEVIATION
        inputs = tf.nest.pack_sequence_as(self.backbone.input, [images])
        outputs = self.backbone(inputs, training=False)
        if outputs.shape.rank == 4:
            return unit(tf.reduce_mean(outputs, axis=[1, 2]))
        return unit(tf.concat([unit(outputs[:, 0]), unit(tf.reduce_mean(outputs[:, 1:], 1))], 1))
