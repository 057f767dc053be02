"""The network of `nets/backbones/convnet.py` in NumPy, for answers without TensorFlow."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mbtool.settings.recipe import Block

NORM_EPSILON = 1e-3
CHUNK = 32  # images convolved at once, so that their patches stay in the processor's cache

Weights = Mapping[str, np.ndarray]


def moments_of(blocks: Sequence[Block], weights: Weights, images: np.ndarray) -> Weights:
    """The mean and variance that normalise each block's maps, measured on these images."""
    known, maps = dict(weights), images
    for number, block in enumerate(blocks):
        name = f"net/block{number}"
        maps = np.concatenate([_pooled(block, known, name, each) for each in _chunks(maps)])
        known[f"{name}/mean"] = maps.mean(axis=(0, 1, 2), dtype=np.float64).astype(np.float32)
        known[f"{name}/variance"] = maps.var(axis=(0, 1, 2), dtype=np.float64).astype(np.float32)
        maps = _activated(known, name, maps)
    return {name: value for name, value in known.items() if name not in weights}


def features_of(blocks: Sequence[Block], weights: Weights, images: np.ndarray) -> np.ndarray:
    """The network's features for the images. `weights` must include the moments."""

    def through(maps: np.ndarray) -> np.ndarray:
        for number, block in enumerate(blocks):
            name = f"net/block{number}"
            maps = _activated(weights, name, _pooled(block, weights, name, maps))
        return maps.reshape(len(maps), -1)

    return np.concatenate([through(each) for each in _chunks(images)]) if blocks else images


def _chunks(maps: np.ndarray) -> list[np.ndarray]:
    return [maps[start : start + CHUNK] for start in range(0, len(maps), CHUNK)]


def _pooled(block: Block, weights: Weights, name: str, maps: np.ndarray) -> np.ndarray:
    kernel = weights[f"{name}/kernel"]
    patches = _windows(maps, block.kernel, block.stride, 0)
    product = patches.reshape(-1, kernel[..., 0].size) @ kernel.reshape(-1, block.channels)
    maps = product.reshape(*patches.shape[:3], block.channels)
    if block.pool == 1:
        return maps
    return _windows(maps, block.pool, block.pool, -np.inf).max(axis=(3, 4))


def _windows(maps: np.ndarray, width: int, stride: int, padding: float) -> np.ndarray:
    """[images, rows, columns, width, width, channels], padded as TensorFlow's "SAME"."""
    side = maps.shape[1]
    extra = max((math.ceil(side / stride) - 1) * stride + width - side, 0)
    margins = (extra // 2, extra - extra // 2)
    padded = np.pad(maps, [(0, 0), margins, margins, (0, 0)], constant_values=padding)
    windows = sliding_window_view(padded, (width, width), axis=(1, 2))[:, ::stride, ::stride]
    return np.moveaxis(windows, 3, -1)


def _activated(weights: Weights, name: str, maps: np.ndarray) -> np.ndarray:
    scale = weights[f"{name}/scale"] / np.sqrt(weights[f"{name}/variance"] + NORM_EPSILON)
    return np.maximum(
        maps * scale + (weights[f"{name}/shift"] - weights[f"{name}/mean"] * scale), 0
    )
