"""The families of encoders, and the encoder that a name or a folder stands for."""

import json
from pathlib import Path

from mbtool.encoders.dinov2 import DinoV2
from mbtool.encoders.protocol import EncoderFamily
from mbtool.encoders.resnet import ResNet
from mbtool.episode import Pretrained
from mbtool.errors import UsageError
from mbtool.files import file_digest

FAMILIES: tuple[EncoderFamily, ...] = (DinoV2(), ResNet())
PUBLISHED = {name: each for family in FAMILIES for name, each in family.published.items()}
CONFIG_FILE, WEIGHTS_FILE = "config.json", "model.safetensors"
DEFAULT_SIZE = 168


def encoder_named(name: str, size: int | None) -> tuple[Pretrained, Path | None] | None:
    """A published encoder, or the one in a folder along with that folder; else None."""
    size = size or DEFAULT_SIZE
    for family in FAMILIES:
        for known, published in family.published.items():
            if name.replace("-", "") == known.replace("-", "") or name == published.repository:
                return Pretrained(known, published.weights, size, family.cache_version), None
    folder = Path(name)
    if not (folder / WEIGHTS_FILE).is_file():
        return None
    weights = file_digest(folder / WEIGHTS_FILE)
    names = {published.weights: known for known, published in PUBLISHED.items()}
    name = names.get(weights, folder.resolve().name)
    return Pretrained(name, weights, size, family_in(folder).cache_version), folder


def family_in(folder: Path) -> EncoderFamily:
    remedy = f"Name {', or '.join(family.description for family in FAMILIES)}."
    if not (folder / CONFIG_FILE).is_file():
        raise UsageError(f"{folder} lacks {CONFIG_FILE}.", remedy)
    config = json.loads((folder / CONFIG_FILE).read_bytes())
    # Keras's own format names classes to import, and so could run anything.
    for family in () if "registered_name" in config else FAMILIES:
        if family.recognises(config):
            return family
    raise UsageError(f"{folder} holds a kind of model that mbtool cannot use.", remedy)
