"""A ResNet as a function of its weights. The names of timm's tensors give its depth and blocks."""

from collections.abc import Iterator
from itertools import count, takewhile

import numpy as np
import tensorflow as tf

from mbtool.encoders.weights_file import WeightsFile

STAGES = 4
NORM_EPSILON = 1e-5


class ResidualNetwork:
    """Normalises after each convolution (He et al. 2016). It maps images to the last maps."""

    def __init__(self, file: WeightsFile) -> None:
        self.file = file

    def __call__(self, images: tf.Tensor) -> tf.Tensor:
        maps = _pooled(tf.nn.relu(self.norm("bn1", self.convolve("conv1", images, stride=2))))
        for block, stride in self.blocks("layer{stage_from_one}.{block}"):
            shortcut = maps
            if f"{block}.downsample.0.weight" in self.file:
                projected = self.convolve(f"{block}.downsample.0", maps, stride)
                shortcut = self.norm(f"{block}.downsample.1", projected)
            for layer, its_stride in enumerate(self.strides(block, stride), 1):
                maps = tf.nn.relu(maps) if layer > 1 else maps
                maps = self.convolve(f"{block}.conv{layer}", maps, its_stride)
                maps = self.norm(f"{block}.bn{layer}", maps)
            maps = tf.nn.relu(maps + shortcut)
        return maps

    def blocks(self, pattern: str) -> Iterator[tuple[str, int]]:
        """Each block's name and stride. Every stage after the first begins by halving the maps."""
        for stage in range(STAGES):
            names = (
                pattern.format(stage=stage, stage_from_one=stage + 1, block=n) for n in count()
            )
            # A file that lacks a whole stage is refused when the first block is read.
            yield next(names), 2 if stage else 1
            for name in takewhile(lambda name: f"{name}.conv1.weight" in self.file, names):
                yield name, 1

    def strides(self, block: str, stride: int) -> list[int]:
        """One for each convolution. A bottleneck block has three, and strides in the second."""
        return [1, stride, 1] if f"{block}.conv3.weight" in self.file else [stride, 1]

    def convolve(self, name: str, maps: tf.Tensor, stride: int) -> tf.Tensor:
        kernel = self.file[f"{name}.weight"].transpose(2, 3, 1, 0)
        return tf.nn.conv2d(_padded(maps, len(kernel) // 2), kernel, stride, "VALID")

    def norm(self, name: str, maps: tf.Tensor) -> tf.Tensor:
        parts = ("weight", "bias", "running_mean", "running_var")
        scale, shift, mean, variance = (self.file[f"{name}.{part}"] for part in parts)
        scale = scale / np.sqrt(variance + NORM_EPSILON)
        return maps * scale + (shift - mean * scale)


class PreactivatedNetwork(ResidualNetwork):
    """Normalises before each convolution. timm calls it `resnetv2`."""

    def __call__(self, images: tf.Tensor) -> tf.Tensor:
        maps = _pooled(self.convolve("stem.conv", images, stride=2))
        for block, stride in self.blocks("stages.{stage}.blocks.{block}"):
            shortcut = maps
            for layer, its_stride in enumerate(self.strides(block, stride), 1):
                maps = tf.nn.relu(self.norm(f"{block}.norm{layer}", maps))
                if layer == 1 and f"{block}.downsample.conv.weight" in self.file:
                    shortcut = self.convolve(f"{block}.downsample.conv", maps, stride)
                maps = self.convolve(f"{block}.conv{layer}", maps, its_stride)
            maps += shortcut
        return tf.nn.relu(self.norm("norm", maps))


def _pooled(maps: tf.Tensor) -> tf.Tensor:
    return tf.nn.max_pool2d(_padded(maps, 1, tf.float32.min), 3, 2, "VALID")


def _padded(maps: tf.Tensor, margin: int, value: float = 0.0) -> tf.Tensor:
    """Pad all sides alike, as PyTorch does. TensorFlow's SAME pads unevenly under a stride."""
    sides = [margin, margin]
    return tf.pad(maps, [[0, 0], sides, sides, [0, 0]], constant_values=value) if margin else maps
