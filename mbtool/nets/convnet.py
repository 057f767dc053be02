"""Blocks of convolution, pooling, batch normalisation and ReLU."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from mbtool.nets import pixels_first
from mbtool.nets.classes import unit
from mbtool.nets.convolution import convolve_and_pool
from mbtool.nets.maps import Maps
from mbtool.nets.target import target
from mbtool.nets.weights import Variables, Weights
from mbtool.settings.recipe import Network

NORM_EPSILON = 1e-3
LARGEST_FOR_PIXELS_FIRST = 32  # px: its transforms grow with the cube of the side
FOCUS = 0.5  # a standard deviation, in half-widths of the image


class ConvNet:
    """Images [examples, size, size, channels] to features [examples, width].

    Normalisation takes its moments from the support set alone: `fit` measures them, and
    calling the network applies them to any other input. The first `settled` blocks keep
    those of the training images instead.
    """

    def __init__(
        self, settings: Network, input_shape: Sequence[int], variables: Variables, settled: int
    ) -> None:
        self.blocks = {f"net/block{index}": block for index, block in enumerate(settings.blocks)}
        self.stored = list(self.blocks) if settings.stored_moments else []
        self.settled = self.stored[:settled]
        self.is_settled = bool(self.blocks) and self.settled == list(self.blocks)
        self.views = settings.views if self.is_settled else ()
        self.emphasis = settings.emphasis if self.is_settled else 0
        self.turns = settings.turns if self.is_settled else 1
        side, _, channels = input_shape
        for name, block in self.blocks.items():
            kernel_shape = (block.kernel, block.kernel, channels, block.channels)
            variables.add_kernel(f"{name}/kernel", kernel_shape, settings.kernel_gain)
            variables.add(f"{name}/scale", np.ones(block.channels))
            variables.add(f"{name}/shift", np.zeros(block.channels))
            if name in self.stored:
                variables.add(f"moments/{name}/mean", np.zeros(block.channels))
                variables.add(f"moments/{name}/log_variance", np.zeros(block.channels))
            side, channels = math.ceil(side / (block.stride * block.pool)), block.channels
        self.cell = math.ceil(side / settings.grid) if settings.grid else 1
        self.width = math.ceil(side / self.cell) ** 2 * channels * self.turns

    def fit(
        self,
        weights: Weights,
        inputs: tf.Tensor,
        labels: tf.Tensor | None = None,
        measure_all: bool = False,
    ) -> tuple[tf.Tensor, Weights]:
        """The features of a support set, and the moments that normalised them.

        The labels serve only to leave padding out of the moments.
        """
        moments: Weights = {}
        for name in () if measure_all else self.settled:
            moments[f"{name}/mean"], moments[f"{name}/variance"] = _stored_moments(weights, name)
        if self.is_settled and not measure_all:
            return self(weights | moments, inputs), moments

        def measure(name: str, maps: Maps) -> Weights:
            if f"{name}/mean" not in moments:
                mean, square = maps.powers(labels)
                moments[f"{name}/mean"] = mean
                moments[f"{name}/variance"] = tf.nn.relu(square - mean * mean)
            return moments

        return self._flatten(self._maps(weights, inputs, measure)), moments

    def moments_misfit(self, weights: Weights, measured: Weights) -> tf.Tensor:
        """A Gaussian NLL, least when the stored moments are those that were measured."""
        misfit = 0
        for name in self.stored:
            mean, variance = _stored_moments(weights, name)
            spread = measured[f"{name}/variance"] + (measured[f"{name}/mean"] - mean) ** 2
            misfit += tf.reduce_mean(tf.math.log(variance) + spread / variance) / 2
        return misfit

    def __call__(self, weights: Weights, inputs: tf.Tensor) -> tf.Tensor:
        """`weights` includes the moments."""
        # A turned drawing is of another class, so each turn is a second opinion, not a copy.
        turned = [inputs, *(tf.image.rot90(inputs, turn) for turn in range(1, self.turns))]
        return tf.concat([self._features(weights, each) for each in turned], axis=1)

    def _features(self, weights: Weights, inputs: tf.Tensor) -> tf.Tensor:
        if self.views:
            features = self._over_views(weights, inputs)
        else:
            features = self._flatten(self._maps(weights, inputs))
        if self.emphasis:
            features += self.emphasis * _along_classes(weights["warm_start/kernel"], features)
        return features

    def _over_views(self, weights: Weights, inputs: tf.Tensor) -> tf.Tensor:
        features = 0
        for side in self.views:
            view = tf.cast(tf.image.resize(inputs, (side, side)), inputs.dtype)
            features += unit(_mean_near_centre(self._maps(weights, view)))
            inputs = tf.reverse(inputs, [2])  # every other view is mirrored
        return unit(features)

    def _maps(
        self,
        weights: Weights,
        inputs: tf.Tensor,
        measure: Callable[[str, Maps], Weights] | None = None,
    ) -> tf.Tensor:
        swapped = target().cpu and 1 < (inputs.shape[1] or 0) <= LARGEST_FOR_PIXELS_FIRST
        apply = pixels_first.convolve_and_pool if swapped else convolve_and_pool
        inputs = tf.transpose(inputs, [1, 2, 0, 3]) if swapped else inputs
        for name, block in self.blocks.items():
            maps = apply(inputs, weights[f"{name}/kernel"], block)
            inputs = _activate(weights | (measure(name, maps) if measure else {}), name, maps)
        return tf.transpose(inputs, [2, 0, 1, 3]) if swapped else inputs

    def _flatten(self, maps: tf.Tensor) -> tf.Tensor:
        if self.cell > 1:
            maps = tf.nn.avg_pool2d(maps, self.cell, self.cell, "SAME")
        return tf.reshape(maps, [-1, self.width // self.turns])


def _along_classes(class_vectors: tf.Tensor, features: tf.Tensor) -> tf.Tensor:
    """Roughly the part of the features that tells the training classes apart, and new ones too."""
    directions = unit(class_vectors) - tf.reduce_mean(unit(class_vectors), axis=0)
    count, width = directions.shape
    return tf.matmul(features, directions, transpose_b=True) @ directions / max(1, count / width)


def _mean_near_centre(maps: tf.Tensor) -> tf.Tensor:
    """A photograph's subject is mostly in its middle."""
    offsets = (2 * np.arange(maps.shape[1]) + 1) / maps.shape[1] - 1
    bell = np.exp(-((offsets / FOCUS) ** 2) / 2)
    return tf.reduce_mean(maps * np.outer(bell, bell)[..., None], axis=[1, 2])


def _stored_moments(weights: Weights, name: str) -> tuple[tf.Tensor, tf.Tensor]:
    return weights[f"moments/{name}/mean"], tf.exp(weights[f"moments/{name}/log_variance"])


def _activate(weights: Weights, name: str, maps: Maps) -> tf.Tensor:
    scale = weights[f"{name}/scale"] * tf.math.rsqrt(weights[f"{name}/variance"] + NORM_EPSILON)
    shift = weights[f"{name}/shift"] - weights[f"{name}/mean"] * scale
    return tf.nn.relu(maps.affine(scale, shift))
