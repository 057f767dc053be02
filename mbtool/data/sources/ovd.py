"""Flowers102 (Nilsback and Zisserman 2008), DTD (Cimpoi et al. 2014), and with Omniglot, OVD."""

from functools import partial
from pathlib import Path

from PIL import Image, ImageOps

from mbtool.data.sources import tfds
from mbtool.data.sources.archives import images_in_archives
from mbtool.data.sources.omniglot import OMNIGLOT
from mbtool.data.sources.source import (
    ANY_SHOT_DRAWINGS,
    ANY_SHOT_PHOTOS,
    LabelledImages,
    LocalFiles,
    Source,
    split_at_random,
)

SIZE = 32


def _photos(name: str, full_count: int, builder: str, numbered: bool) -> Source:
    archives = (f"{name}*.zip",)
    return Source(
        name=name,
        size=SIZE,
        channels=3,
        episodes=ANY_SHOT_PHOTOS,
        split_rule=split_at_random,
        fetch=partial(tfds.download, builder, numbered=numbered),
        local=LocalFiles(archives, partial(images_in_archives, archives)),
        full_count=full_count,
    )


FLOWERS102 = _photos("flowers102", 8189, "oxford_flowers102", numbered=True)
DTD = _photos("dtd", 5640, "dtd", numbered=False)
PARTS = (OMNIGLOT, FLOWERS102, DTD)


def _union(scratch: Path, folder: Path | None) -> LabelledImages:
    """Each part from its own subfolder, or else downloaded. Drawings become light on dark."""
    for part in PARTS:
        assert part.local
        own = folder / part.name if folder else None
        at_hand = own and all(any(own.glob(pattern)) for pattern in part.local.patterns)
        images = part.local.read(own) if own and at_hand else part.fetch(scratch / part.name, own)
        for name, image in images:
            if part is OMNIGLOT and isinstance(image, Image.Image):
                image = ImageOps.invert(image.convert("L"))
            yield f"{part.name}/{name}", image


def _split_each_part(names: list[str]) -> dict[str, str]:
    splits: dict[str, str] = {}
    for part in PARTS:
        prefix = f"{part.name}/"
        own = part.split_rule([n.removeprefix(prefix) for n in names if n.startswith(prefix)])
        splits |= {prefix + name: split for name, split in own.items()}
    return splits


OVD = Source(
    name="ovd",
    size=SIZE,
    channels=3,
    episodes=ANY_SHOT_DRAWINGS,
    split_rule=_split_each_part,
    fetch=_union,
    local=LocalFiles(
        tuple(
            f"{part.name}/{each}" for part in PARTS if part.local for each in part.local.patterns
        ),
        partial(_union, Path()),
    ),
    full_count=sum(part.full_count or 0 for part in PARTS),
    subfolder=".",
)
