"""From an exported graph's images to its head's inputs, as an `Embedder` makes them."""

import keras
import tensorflow as tf

from mbtool.encoders.patch_codes import coarsened
from mbtool.export.resizing import resized
from mbtool.head import patches
from mbtool.images.framing import PAINT
from mbtool.inference import Embedder


def embedded(embedder: Embedder, images: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor | None]:
    """The head's features, and each patch's anomaly score if there are patches."""
    pixels, bank = resized(images, embedder.format.size), embedder.bank
    if embedder.framing.ignored is not None:
        hidden = embedder.framing.hidden((embedder.format.size, embedder.format.size))
        pixels = tf.cast(tf.where(hidden[..., None], PAINT, tf.cast(pixels, tf.int32)), tf.uint8)
    if not (encoding := embedder.encoding):
        return tf.cast(pixels, tf.float32) / 255, None
    outputs = tf.concat([part.as_graph()(pixels) for part in encoding.parts], axis=1)
    if not bank:
        return outputs, None
    pooled = embedder.inputs.channels - len(patches.FOCUSES) * bank.width
    fine = tf.reshape(
        outputs[:, pooled:], [-1, (outputs.shape[1] - pooled) // bank.width, bank.width]
    )
    own = coarsened(fine, keras.ops).patches(keras.ops)
    by_image = patches.distances_by_image(tf.constant(bank.patches), own, keras.ops)
    unusual = patches.patch_scores(by_image, keras.ops, bank.skipped)
    blocks = patches.unusual_blocks(own, unusual, keras.ops)
    return tf.concat([outputs[:, :pooled], blocks], axis=1), unusual
