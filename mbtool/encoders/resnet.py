"""ResNets (He et al. 2016), as timm stores them."""

from collections.abc import Mapping
from typing import Any

from mbtool.encoders.protocol import IMAGENET_DEVIATION, IMAGENET_MEAN, Published
from mbtool.episode import Array


class ResNet:
    description = "a ResNet in the format of timm"
    cache_version = 1
    published: Mapping[str, Published] = {
        "resnet-18": Published(
            "timm/resnet18.a1_in1k",
            "491b427b45c94c7fb0e78b5474cc919aff584bbf",
            "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
        )
    }

    def recognises(self, config: Mapping[str, Any]) -> bool:
        return str(config.get("architecture")).startswith("resnet")

    def preprocess(self, images: Array) -> Array:
        return (images - IMAGENET_MEAN) / IMAGENET_DEVIATION

    def pool(self, outputs: Array) -> Array:
        """The mean over the last feature maps."""
        import tensorflow as tf

        from mbtool.nets.classes import unit

        return unit(tf.reduce_mean(outputs, axis=[1, 2]))
