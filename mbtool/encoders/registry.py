"""The families of encoders, and the encoder that a name or a folder stands for."""

import json
from dataclasses import replace
from pathlib import Path

from mbtool.encoders import strokes
from mbtool.encoders.dinov2 import DinoV2
from mbtool.encoders.protocol import CONFIG_FILE, WEIGHTS_FILE, Config, EncoderFamily
from mbtool.encoders.resnet import ResNet
from mbtool.encoders.siglip import SigLip
from mbtool.encoders.vit import Vit
from mbtool.episode import Pretrained
from mbtool.errors import UsageError
from mbtool.io.files import file_digest

FAMILIES: tuple[EncoderFamily, ...] = (DinoV2(), SigLip(), Vit(), ResNet())
PUBLISHED = {name: each for family in FAMILIES for name, each in family.published.items()}


def encoder_named(
    name: str, size: int | None, layered: bool = False
) -> tuple[Pretrained, Path | None] | None:
    """A named encoder, two as "a+b", or the one in a folder with that folder; else None."""
    if name == strokes.NAME:
        if size not in (None, strokes.SIZE):
            raise UsageError(
                f"'{name}' sees only images of {strokes.SIZE} px.", "Leave out --size."
            )
        return replace(strokes.described(), block_width=strokes.WIDTH if layered else 0), None
    if published := _published(name, size, layered):
        return published, None
    folder = Path(name)
    if (folder / WEIGHTS_FILE).is_file():
        weights, (family, config) = file_digest(folder / WEIGHTS_FILE), family_in(folder)
        names = {published.weights: known for known, published in PUBLISHED.items()}
        name = names.get(weights, folder.resolve().name)
        block_width = family.width(config) if layered else 0
        size = size or family.default_size
        return Pretrained(name, weights, size, family.cache_version, block_width), folder
    first_name, _, second_name = name.partition("+")
    first = _published(first_name, size, layered)
    second = first and _published(second_name, first.size, layered)
    if not (first and second):
        return None
    if layered and first.block_width not in (second.block_width, 2 * second.block_width):
        raise UsageError(
            f"The layers of '{first.name}' and '{second.name}' cannot be set side by side.",
            "Name first an encoder that is as wide as the second, or twice as wide.",
        )
    return replace(first, beside=second), None


def with_patches(encoder: Pretrained, folder: Path | None) -> Pretrained:
    """The layered encoder, giving its patches too."""
    if encoder.beside:
        return replace(encoder, beside=with_patches(encoder.beside, None))
    families = [family_in(folder)[0]] if folder else FAMILIES
    is_transformer = any(
        not each.summary_is_mean and (folder or encoder.name in each.published) for each in families
    )
    if not is_transformer:
        raise UsageError(
            f"'{encoder.name}' has no patches to give.",
            "Leave out --patches, or use a transformer such as dinov2-small.",
        )
    return replace(encoder, patches=True)


def family_in(folder: Path) -> tuple[EncoderFamily, Config]:
    remedy = f"Name a folder with {', or '.join(family.description for family in FAMILIES)}."
    if not (folder / CONFIG_FILE).is_file():
        raise UsageError(f"{folder} lacks {CONFIG_FILE}.", remedy)
    try:
        config = dict(json.loads((folder / CONFIG_FILE).read_bytes()))
    except (ValueError, TypeError) as error:
        raise UsageError(f"{folder / CONFIG_FILE} is no JSON object.", remedy) from error
    for family in FAMILIES:
        if family.recognises(config):
            return family, config
    raise UsageError(f"{folder} holds a kind of model that mbtool cannot use.", remedy)


def _published(name: str, size: int | None, layered: bool) -> Pretrained | None:
    for family in FAMILIES:
        for known, each in family.published.items():
            if name.replace("-", "") == known.replace("-", "") or name == each.repository:
                size, block_width = size or family.default_size, each.width if layered else 0
                return Pretrained(known, each.weights, size, family.cache_version, block_width)
    return None
