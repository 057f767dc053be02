"""What mbtool knows of a family of pretrained encoders."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

from mbtool.episode import Array

IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Published(NamedTuple):
    """A model on the Hugging Face hub."""

    repository: str
    revision: str
    weights: str  # their SHA-256


class EncoderFamily(Protocol):
    """Its module must load without TensorFlow, so that a wrong name is refused at once."""

    description: str  # for the message that lists what mbtool can use
    published: Mapping[str, Published]  # by the name that users give
    cache_version: int  # names what the two functions below do, in cache keys and in stored runs

    def recognises(self, config: Mapping[str, Any]) -> bool:
        """From a model's config.json."""

    def preprocess(self, images: Array) -> Array:
        """[images, size, size, 3] from 0 to 1, to what the network was trained on."""

    def pool(self, outputs: Array) -> Array:
        """The network's outputs to [images, features] of unit length."""
