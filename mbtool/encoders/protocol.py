"""What mbtool knows of a family of pretrained encoders."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from mbtool.episode import Array

CONFIG_FILE, WEIGHTS_FILE = "config.json", "model.safetensors"
LAYERED_BLOCKS = 12  # of a transformer: four layers, each pooled in three ways
IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

Config = Mapping[str, Any]  # a model's config.json


class Published(NamedTuple):
    """A model on the Hugging Face hub."""

    repository: str
    revision: str
    weights: str  # their SHA-256
    width: int


class LayerOutput(NamedTuple):
    summary: Array  # [images, width]: the class token, or what stands in its place
    patches: Array  # [images, patches, width], row by row


# From [images, size, size, 3], between 0 and 1, to some layers' outputs. The last layer is last.
Network = Callable[[Array], list[LayerOutput]]


class EncoderFamily(Protocol):
    """A family of encoders. Its module must load without TensorFlow, to refuse bad names fast."""

    description: str  # for the message that lists what mbtool can use
    published: Mapping[str, Published]  # by the name that users give
    cache_version: int  # names what `network` computes, in cache keys and in stored runs
    default_size: int  # px
    summary_is_mean: bool  # then it needs no mean of the patches beside it

    def recognises(self, config: Config) -> bool: ...

    def width(self, config: Config) -> int: ...

    def network(self, folder: Path, config: Config, size: int, layered: bool) -> Network:
        """Build the network. It gives several layers with `layered`, and otherwise the last."""
