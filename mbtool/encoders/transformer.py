"""A vision transformer (Dosovitskiy et al. 2021) as a function of its weights, layer by layer."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from mbtool.encoders.weights_file import WeightsFile
from mbtool.errors import UsageError

MID_GREY = 128


class Dense(NamedTuple):
    kernel: tf.Tensor  # [outputs, inputs], as PyTorch keeps it
    bias: tf.Tensor

    def __call__(self, inputs: tf.Tensor) -> tf.Tensor:
        return tf.matmul(inputs, self.kernel, transpose_b=True) + self.bias


class LayerNorm(NamedTuple):
    scale: tf.Tensor
    shift: tf.Tensor
    epsilon: float

    def __call__(self, tokens: tf.Tensor) -> tf.Tensor:
        centred = tokens - tf.reduce_mean(tokens, axis=-1, keepdims=True)
        variance = tf.reduce_mean(centred * centred, axis=-1, keepdims=True)
        return centred * tf.math.rsqrt(variance + self.epsilon) * self.scale + self.shift


class TransformerWeights(WeightsFile):
    """The layers of a model as Transformers stores it."""

    def __init__(self, folder: Path, prefix: str, norm_epsilon: float) -> None:
        super().__init__(folder, prefix)
        self.norm_epsilon = norm_epsilon

    def dense(self, name: str, scaled_by: str | None = None) -> Dense:
        """Load a dense layer. `scaled_by` names output factors to fold into its weights."""
        kernel = self[f"{name}.weight"]
        kernel = kernel.reshape(len(kernel), -1)
        has_bias = f"{name}.bias" in self
        bias = self[f"{name}.bias"] if has_bias else np.zeros_like(kernel[:, 0])
        factors = self[scaled_by] if scaled_by else np.ones_like(bias)
        return Dense(tf.constant(kernel * factors[:, None]), tf.constant(bias * factors))

    def patch_embedding(
        self, name: str, mean: Sequence[float], deviation: Sequence[float]
    ) -> Dense:
        """Load the first layer, for pixels of -128 to 127 in place of standardised ones.

        bfloat16 holds those levels exactly. Rounded pixels would be its largest source of error.
        """
        kernel, bias = map(np.asarray, self.dense(name))
        centre, spread = (np.repeat(each, kernel.shape[1] // 3) for each in (mean, deviation))
        folded = kernel / (255 * spread), bias + kernel @ ((MID_GREY / 255 - centre) / spread)
        return Dense(*(tf.constant(each, tf.float32) for each in folded))

    def norm(self, name: str) -> LayerNorm:
        scale, shift = (tf.constant(self[f"{name}.{part}"]) for part in ("weight", "bias"))
        return LayerNorm(scale, shift, self.norm_epsilon)


class Attention(NamedTuple):
    projections: Sequence[Dense]  # to the queries, the keys and the values
    out: Dense
    heads: int

    def __call__(self, asking: tf.Tensor, tokens: tf.Tensor) -> tf.Tensor:
        """[images, asking, width] and [images, tokens, width], to the shape of the first."""
        width, (query, key, value) = tokens.shape[-1], self.projections

        def by_head(vectors: tf.Tensor) -> tf.Tensor:
            shape = [-1, vectors.shape[1], self.heads, width // self.heads]
            return tf.transpose(tf.reshape(vectors, shape), [0, 2, 1, 3])

        queries = by_head(query(asking) / math.sqrt(width // self.heads))
        # The softmax cancels the keys' bias, which would only add to their rounding errors.
        keys = by_head(tf.matmul(tokens, key.kernel, transpose_b=True))
        shares = tf.nn.softmax(tf.matmul(queries, keys, transpose_b=True))
        attended = tf.transpose(shares @ by_head(value(tokens)), [0, 2, 1, 3])
        return self.out(tf.reshape(attended, [-1, asking.shape[1], width]))


class Mlp(NamedTuple):
    norm: LayerNorm
    widen: Dense
    activation: Callable[[tf.Tensor], tf.Tensor]
    narrow: Dense

    def __call__(self, tokens: tf.Tensor) -> tf.Tensor:
        return tokens + self.narrow(self.activation(self.widen(self.norm(tokens))))


class Layer(NamedTuple):
    norm: LayerNorm
    attention: Attention
    mlp: Mlp

    def __call__(self, tokens: tf.Tensor) -> tf.Tensor:
        normalised = self.norm(tokens)
        return self.mlp(tokens + self.attention(normalised, normalised))


class Transformer(NamedTuple):
    embed: Dense  # of a patch's [channels, rows, columns]
    class_token: np.ndarray | None  # [width], with its position added
    positions: np.ndarray  # [patches, width], on a square grid of any side
    layers: Sequence[Layer]
    norm: LayerNorm
    # If True, images are cut to whole patches, not resized, and positions follow TensorFlow's rule.
    like_keras_hub: bool = False

    def __call__(self, images: tf.Tensor, depths: Sequence[float]) -> list[tf.Tensor]:
        """From pixels of 0 to 1 to [images, tokens, width] at each depth of 0 to 1, normalised.

        A class token is first.
        """
        # The levels are whole already, but rounding keeps a converter from undoing their centring.
        tokens, outputs = self._tokens(tf.round(255 * images - MID_GREY)), []
        for layer in self.layers:
            tokens = layer(tokens)
            outputs.append(tokens)
        return [self.norm(outputs[max(round(depth * len(outputs)), 1) - 1]) for depth in depths]

    def _tokens(self, images: tf.Tensor) -> tf.Tensor:
        width, size = self.embed.kernel.shape[0], images.shape[1]
        patch = math.isqrt(self.embed.kernel.shape[1] // 3)
        side = size // patch if self.like_keras_hub else round(size / patch)
        if size < patch:
            raise UsageError(
                f"An image of {size} px is smaller than this encoder's patches.",
                f"Give a --size of {patch} or more.",
            )
        if size % patch and not self.like_keras_hub:
            images = tf.image.resize(images, (side * patch, side * patch))
        kernel = tf.transpose(tf.reshape(self.embed.kernel, [width, 3, patch, patch]), [2, 3, 1, 0])
        maps = tf.nn.conv2d(images, kernel, patch, "VALID") + self.embed.bias
        positions = (_resized_by_tensorflow if self.like_keras_hub else _resized)(
            self.positions, side
        )
        tokens = tf.reshape(maps, [-1, side * side, width]) + positions
        if self.class_token is None:
            return tokens
        return tf.concat([for_each_image(self.class_token, tokens), tokens], axis=1)


def for_each_image(token: np.ndarray, tokens: tf.Tensor) -> tf.Tensor:
    """The token as [images, 1, width], tiled: LiteRT would fix the batch size of a broadcast."""
    return tf.tile(token.reshape(1, 1, -1), [tf.shape(tokens)[0], 1, 1])


def _swiglu(hidden: tf.Tensor) -> tf.Tensor:
    gate, value = tf.split(hidden, 2, axis=-1)
    return tf.nn.silu(gate) * value


ACTIVATIONS = {
    "gelu": tf.nn.gelu,
    "tanh-gelu": partial(tf.nn.gelu, approximate=True),
    "swiglu": _swiglu,
}


def _resized_by_tensorflow(positions: np.ndarray, side: int) -> np.ndarray:
    old_side = math.isqrt(len(positions))
    with tf.init_scope():  # LiteRT lacks the operation
        grid = tf.image.resize(positions.reshape(old_side, old_side, -1), (side, side), "bicubic")
    return np.reshape(grid, (side * side, -1))


def _resized(positions: np.ndarray, side: int) -> np.ndarray:
    """Resize the positions to that side by PyTorch's bicubic rule, as these models expect."""
    old_side, sharpness = math.isqrt(len(positions)), -0.75
    centres = (np.arange(side) + 0.5) * old_side / side - 0.5
    taps = np.floor(centres)[:, None] + np.arange(-1, 3)
    away = np.abs(taps - centres[:, None])
    near = ((sharpness + 2) * away - (sharpness + 3)) * away**2 + 1
    far = sharpness * (((away - 5) * away + 8) * away - 4)
    picks = np.eye(old_side)[taps.clip(0, old_side - 1).astype(int)]
    mixing = np.einsum("nt,nto->no", np.where(away <= 1, near, far), picks)
    grid = positions.reshape(old_side, old_side, -1)
    new_grid = np.einsum("ab,cd,bdw->acw", mixing, mixing, grid, optimize=True)
    return new_grid.reshape(side * side, -1).astype(np.float32)
