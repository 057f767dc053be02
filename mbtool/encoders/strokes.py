"""The encoder for drawings: a small network, trained on Omniglot, that comes with mbtool.

It is written once, for NumPy or `keras.ops`, so that answering needs no TensorFlow and an export
computes the same features.
"""

import math
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import numpy as np

from mbtool.episode import Array, Pretrained
from mbtool.head.arrays import indicator, transposed, unit
from mbtool.io.files import file_digest

NAME, SIZE, WIDTH = "strokes", 28, 512
# Saved classifiers hold features of these very weights, so other weights need another name.
WEIGHTS = Path(__file__).with_name("weights") / "strokes.safetensors"
GRAIN = 0.04  # of full ink: anything fainter is taken for paper
# Each feature of a blank page. Zero is the mean drawing, so a class of blanks would attract others.
BLANK = -1 / math.sqrt(WIDTH)
PLACES = np.arange(SIZE, dtype=np.float32) - (SIZE - 1) / 2  # of the pixels, from the middle

Weights = Mapping[str, np.ndarray]


class Layer(NamedTuple):
    name: str
    stride: int
    is_pooled: bool


class Framing(NamedTuple):
    radius: float  # px: the ink's standard deviation along each axis
    squaring: float  # 0 keeps the drawing's proportions, and 1 makes it as wide as it is tall


LAYERS = (
    Layer("block0", stride=2, is_pooled=False),
    Layer("block1", stride=1, is_pooled=True),
    Layer("block2", stride=1, is_pooled=False),
    Layer("block3", stride=1, is_pooled=True),
    Layer("block4", stride=1, is_pooled=True),
)
FRAMINGS = (Framing(4.3, 0.0), Framing(5.0, 0.25), Framing(5.5, 0.75))


def described() -> Pretrained:
    return Pretrained(NAME, file_digest(WEIGHTS), SIZE, block_width=WIDTH, drawings=True)


def features_of(images: Array, weights: Weights, ops: ModuleType) -> Array:
    """[images, SIZE, SIZE, 1] from 0 to 1, to a block of features for each view.

    The training drawings' mean is taken off, or different drawings would pass for near-duplicates.
    A page with no ink gives one value throughout, by which the head knows it.
    """
    blocks = []
    for view, maps in enumerate(views_of(images, ops)):
        for layer in LAYERS:
            maps = activated(convolved(maps, layer, weights, ops), view, layer, weights, ops)
        blocks.append(unit(ops.reshape(maps, (-1, WIDTH)), ops))
    has_ink = indicator(ops.max(images, axis=(1, 2)) > GRAIN, images, ops)
    features = ops.concatenate(blocks, axis=1) - weights["mean"]
    return has_ink * features + (1 - has_ink) * BLANK


def views_of(images: Array, ops: ModuleType) -> list[Array]:
    """The drawing upright, mirrored in its diagonal, and upside down, each framed differently.

    The network makes different mistakes on each. The root darkens the faint parts of a stroke,
    which scans have and Omniglot lacks.
    """
    ink = ops.sqrt(ops.maximum(images[..., 0] - GRAIN, 0) / (1 - GRAIN))
    upright, mirrored, turned = (_framed(ink, framing, ops) for framing in FRAMINGS)
    views = upright, transposed(mirrored, ops), turned[:, ::-1, ::-1]
    return [view[..., None] for view in views]


def convolved(maps: Array, layer: Layer, weights: Weights, ops: ModuleType) -> Array:
    kernel = weights[f"{layer.name}/kernel"]
    width, channels = kernel.shape[0], kernel.shape[-1]
    patches = ops.concatenate(_windows(maps, width, layer.stride, 0.0, ops), axis=-1)
    # One product for each image makes its rounding the same in any batch.
    side = patches.shape[1]
    rows = ops.reshape(patches, (-1, side * side, patches.shape[-1]))
    maps = ops.reshape(rows @ kernel.reshape(-1, channels), (-1, side, side, channels))
    if not layer.is_pooled:
        return maps
    first, second, third, fourth = _windows(maps, 2, 2, -1e4, ops)
    return ops.maximum(ops.maximum(first, second), ops.maximum(third, fourth))


def activated(maps: Array, view: int, layer: Layer, weights: Weights, ops: ModuleType) -> Array:
    """Each view has its own scales and shifts, which normalise it as on the training drawings."""
    scale, shift = (weights[f"{layer.name}/{part}"][view] for part in ("scale", "shift"))
    return ops.maximum(maps * scale + shift, 0)


def _framed(ink: Array, framing: Framing, ops: ModuleType) -> Array:
    """[images, SIZE, SIZE]: moved so that the ink's mean is in the middle, and scaled to size."""
    profiles = ops.stack([ops.sum(ink, axis=2), ops.sum(ink, axis=1)])  # [axes, images, SIZE]
    shares = profiles / (ops.sum(profiles, axis=2, keepdims=True) + 1e-6)
    means = ops.sum(shares * PLACES, axis=2, keepdims=True)
    # Adding half a square pixel keeps a thin straight line from being stretched without limit.
    variances = ops.sum(shares * (means - PLACES) ** 2, axis=2, keepdims=True) + 0.5
    spreads = ops.mean(variances, axis=0) ** (1 - framing.squaring) * variances**framing.squaring
    sources = means + ops.sqrt(spreads) / framing.radius * PLACES
    bilinear = ops.maximum(1 - ops.abs(sources[..., None] - PLACES), 0)
    return bilinear[0] @ ink @ transposed(bilinear[1], ops)


def _windows(maps: Array, width: int, stride: int, padding: float, ops: ModuleType) -> list[Array]:
    """The maps as seen from each place in a sliding window, padded as TensorFlow's "SAME"."""
    side = maps.shape[1]
    span = (math.ceil(side / stride) - 1) * stride + 1
    extra = max(span + width - 1 - side, 0)
    margins = (extra // 2, extra - extra // 2)
    padded = ops.pad(maps, [(0, 0), margins, margins, (0, 0)], constant_values=padding)
    return [
        padded[:, top : top + span : stride, left : left + span : stride]
        for top in range(width)
        for left in range(width)
    ]
