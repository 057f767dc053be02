"""Blocks of convolution, pooling, batch normalisation and ReLU."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import tensorflow as tf

from mbtool.episode import as_pixels
from mbtool.nets import kernels
from mbtool.nets.kernels.maps import Maps
from mbtool.nets.weights import Variables, Weights
from mbtool.settings.recipe import Network

NORM_EPSILON = 1e-3

# Given a block's name and its maps, the mean and variance that normalise them.
Moments = Callable[[str, Maps], tuple[tf.Tensor, tf.Tensor]]


class ConvNet:
    """A `TrainableBackbone`. On vectors, its blocks are dense layers.

    With `stored_moments`, the frozen blocks normalise by the moments of the training images.
    All other blocks normalise by those of the support set.
    """

    def __init__(
        self,
        settings: Network,
        input_shape: Sequence[int],
        variables: Variables,
        frozen_blocks: int,
    ) -> None:
        self.blocks = {f"net/block{index}": block for index, block in enumerate(settings.blocks)}
        side, _, channels = input_shape
        for name, block in self.blocks.items():
            kernel_shape = (block.kernel, block.kernel, channels, block.channels)
            variables.add_kernel(f"{name}/kernel", kernel_shape, settings.kernel_gain)
            variables.add(f"{name}/scale", np.ones(block.channels))
            variables.add(f"{name}/shift", np.zeros(block.channels))
            if settings.stored_moments:
                for moment in _stored_moment_names([name]):
                    variables.add(moment, np.zeros(block.channels))
            side, channels = math.ceil(side / (block.stride * block.pool)), block.channels
        self.cell = math.ceil(side / settings.grid) if settings.grid else 1
        self.width = math.ceil(side / self.cell) ** 2 * channels

        names = list(self.blocks)
        self.with_stored_moments = names if settings.stored_moments else []
        self.with_frozen_moments = self.with_stored_moments[:frozen_blocks]
        self.is_frozen = bool(names) and self.with_frozen_moments == names
        self.weight_names = _weight_names(names)
        self.frozen_names = _weight_names(names[:frozen_blocks])
        self.statistics_names = _stored_moment_names(self.with_stored_moments)

    def fit(
        self, weights: Weights, inputs: tf.Tensor, labels: tf.Tensor | None = None
    ) -> tuple[tf.Tensor, Weights]:
        return self._fit(weights, inputs, labels, self.with_frozen_moments)

    def fit_unfrozen(self, weights: Weights, inputs: tf.Tensor) -> tuple[tf.Tensor, Weights]:
        return self._fit(weights, inputs, labels=None, frozen=[])

    def __call__(self, weights: Weights, inputs: tf.Tensor) -> tf.Tensor:
        return self._flatten(self.maps(weights, inputs))

    def maps(self, weights: Weights, images: tf.Tensor) -> tf.Tensor:
        def known(name: str, _maps: Maps) -> tuple[tf.Tensor, tf.Tensor]:
            if name in self.with_frozen_moments:
                return _stored_moments(weights, name)
            return weights[f"{name}/mean"], weights[f"{name}/variance"]

        return self._through_blocks(weights, images, known)

    def statistics_misfit(self, weights: Weights, measured: Weights) -> tf.Tensor:
        """A Gaussian NLL."""
        misfit = 0
        for name in self.with_stored_moments:
            mean, variance = _stored_moments(weights, name)
            spread = measured[f"{name}/variance"] + (measured[f"{name}/mean"] - mean) ** 2
            misfit += tf.reduce_mean(tf.math.log(variance) + spread / variance) / 2
        return misfit

    def _fit(
        self, weights: Weights, inputs: tf.Tensor, labels: tf.Tensor | None, frozen: list[str]
    ) -> tuple[tf.Tensor, Weights]:
        measured: Weights = {}

        def measure(name: str, maps: Maps) -> tuple[tf.Tensor, tf.Tensor]:
            if name in frozen:
                return _stored_moments(weights, name)
            mean, square = maps.powers(labels)
            variance = tf.nn.relu(square - mean * mean)
            measured[f"{name}/mean"], measured[f"{name}/variance"] = mean, variance
            return mean, variance

        return self._flatten(self._through_blocks(weights, inputs, measure)), measured

    def _through_blocks(self, weights: Weights, inputs: tf.Tensor, moments: Moments) -> tf.Tensor:
        def activate(name: str, maps: Maps) -> tf.Tensor:
            mean, variance = moments(name, maps)
            scale = weights[f"{name}/scale"] * tf.math.rsqrt(variance + NORM_EPSILON)
            return tf.nn.relu(maps.affine(scale, weights[f"{name}/shift"] - mean * scale))

        layers = [
            kernels.Layer(weights[f"{name}/kernel"], block, partial(activate, name))
            for name, block in self.blocks.items()
        ]
        return kernels.current().layers(as_pixels(inputs), layers)

    def _flatten(self, maps: tf.Tensor) -> tf.Tensor:
        if self.cell > 1:
            maps = tf.nn.avg_pool2d(maps, self.cell, self.cell, "SAME")
        return tf.reshape(maps, [-1, self.width])


def _weight_names(blocks: list[str]) -> list[str]:
    return [f"{block}/{part}" for block in blocks for part in ("kernel", "scale", "shift")]


def _stored_moment_names(blocks: list[str]) -> list[str]:
    return [f"moments/{block}/{part}" for block in blocks for part in ("mean", "log_variance")]


def _stored_moments(weights: Weights, block: str) -> tuple[tf.Tensor, tf.Tensor]:
    mean, log_variance = (weights[name] for name in _stored_moment_names([block]))
    return mean, tf.exp(log_variance)
