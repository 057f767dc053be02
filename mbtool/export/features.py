"""From an exported graph's images to its head's inputs, as `inference/reader.py` gets them."""

from typing import NamedTuple

import keras
import tensorflow as tf

from mbtool.encoders.patch_codes import coarsened
from mbtool.episode import Array
from mbtool.export.resizing import resized
from mbtool.head import patches
from mbtool.inference.reader import Reader


class Seen(NamedTuple):
    inputs: tf.Tensor
    patches: tf.Tensor | None = None

    def compared(self, bank: Array | None) -> tuple[tf.Tensor, tf.Tensor | None]:
        """The whole inputs, and how unusual each patch is by a bank of [images, patches, width]."""
        if self.patches is None:
            return self.inputs, None
        by_image = patches.distances_by_image(bank, self.patches, keras.ops)
        unusual = patches.unusualness(by_image, keras.ops)
        blocks = patches.unusual_blocks(self.patches, unusual, keras.ops)
        return tf.concat([self.inputs, blocks], axis=1), unusual


def seen_by(reader: Reader, images: tf.Tensor) -> Seen:
    pixels = resized(images, reader.format.size)
    if not (encoding := reader.encoding):
        return Seen(tf.cast(pixels, tf.float32) / 255)
    outputs = tf.concat([part.as_graph()(pixels) for part in encoding.parts], axis=1)
    if not (width := reader.patch_width):
        return Seen(outputs)
    pooled = reader.wanted.channels - len(patches.FOCUSES) * width
    count = (outputs.shape[1] - pooled) // width
    fine = tf.reshape(outputs[:, pooled:], [-1, count, width])
    return Seen(outputs[:, :pooled], coarsened(fine, keras.ops).patches(keras.ops))
