"""DINOv2 (Oquab et al. 2023), a vision transformer trained without labels."""

from collections.abc import Mapping
from typing import Any

from mbtool.encoders.protocol import IMAGENET_DEVIATION, IMAGENET_MEAN, Published
from mbtool.episode import Array


class DinoV2:
    description = "a DINOv2 in the format of Transformers"
    cache_version = 1
    published: Mapping[str, Published] = {
        "dinov2-small": Published(
            "facebook/dinov2-small",
            "ed25f3a31f01632728cabb09d1542f84ab7b0056",
            "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
        )
    }

    def recognises(self, config: Mapping[str, Any]) -> bool:
        return config.get("model_type") == "dinov2"

    def preprocess(self, images: Array) -> Array:
        return (images - IMAGENET_MEAN) / IMAGENET_DEVIATION

    def pool(self, outputs: Array) -> Array:
        """The class token beside the mean of the patches."""
        import tensorflow as tf

        from mbtool.nets.classes import unit

        class_token, patches = outputs[:, 0], outputs[:, 1:]
        return unit(tf.concat([unit(class_token), unit(tf.reduce_mean(patches, axis=1))], axis=1))
