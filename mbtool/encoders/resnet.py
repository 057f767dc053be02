"""ResNets (He et al. 2016), as timm stores them."""

import re
from collections.abc import Mapping
from pathlib import Path

from mbtool.encoders.protocol import (
    IMAGENET_DEVIATION,
    IMAGENET_MEAN,
    Config,
    LayerOutput,
    Network,
    Published,
)
from mbtool.encoders.weights_file import WeightsFile
from mbtool.episode import Array


class ResNet:
    description = "a plain ResNet of timm"
    cache_version, default_size, summary_is_mean = 1, 168, True
    published: Mapping[str, Published] = {
        "resnet-18": Published(
            "timm/resnet18.a1_in1k",
            "491b427b45c94c7fb0e78b5474cc919aff584bbf",
            "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
            width=512,
        ),
        "resnet-50": Published(
            "timm/resnet50.a1_in1k",
            "767268603ca0cb0bfe326fa87277f19c419566ef",
            "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
            width=2048,
        ),
    }

    def recognises(self, config: Config) -> bool:
        # A suffix, as in resnet50d, stands for other stems, shortcuts or normalisations.
        return bool(re.fullmatch(r"resnet(v2_)?\d+", str(config.get("architecture"))))

    def width(self, config: Config) -> int:
        return int(config["num_features"])

    def network(self, folder: Path, config: Config, size: int, layered: bool) -> Network:
        """Build the network. It gives only the last stage, since the stages differ in width."""
        import tensorflow as tf

        from mbtool.encoders.residual import PreactivatedNetwork, ResidualNetwork

        is_preactivated = config["architecture"].startswith("resnetv2")
        model = (PreactivatedNetwork if is_preactivated else ResidualNetwork)(WeightsFile(folder))

        def network(images: Array) -> list[LayerOutput]:
            maps = model((images - IMAGENET_MEAN) / IMAGENET_DEVIATION)
            patches = tf.reshape(maps, [-1, maps.shape[1] * maps.shape[2], maps.shape[3]])
            return [LayerOutput(tf.reduce_mean(patches, axis=1), patches)]

        return network
