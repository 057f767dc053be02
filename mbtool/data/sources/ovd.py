"""Flowers102 (Nilsback and Zisserman 2008), DTD (Cimpoi et al. 2014), and with Omniglot, OVD."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from PIL import Image, ImageOps

from mbtool.data.sources import tfds
from mbtool.data.sources.archives import images_in_archives, tarred_images
from mbtool.data.sources.omniglot import OMNIGLOT
from mbtool.data.sources.source import (
    ANY_SHOT_DRAWINGS,
    ANY_SHOT_PHOTOS,
    LabelledImages,
    LocalFiles,
    Source,
    split_at_random,
)
from mbtool.io.files import damaged, digest, file_digest

SIZE = 32
FLOWERS, FLOWER_LABELS, TEXTURES = "102flowers.tgz", "imagelabels.mat", "dtd-r1.0.1.tar.gz"


def _original_flowers(folder: Path) -> LabelledImages:
    """Read Flowers102's original files, in which image_00001.jpg has the list's first label."""
    from scipy import io

    try:
        labels = io.loadmat(folder / FLOWER_LABELS)["labels"].ravel()
    except Exception as error:  # its errors have no common base
        raise damaged(folder / FLOWER_LABELS, error, "Download it again.") from error
    for path, image in tarred_images(folder / FLOWERS):
        try:
            label = labels[int(path.stem.removeprefix("image_")) - 1]
        except (ValueError, IndexError) as error:
            raise damaged(folder / FLOWERS, error, "Download it and its labels again.") from error
        yield f"{label:03d}", image


def _original_textures(folder: Path) -> LabelledImages:
    return ((path.parent.name, image) for path, image in tarred_images(folder / TEXTURES))


def _photos(
    name: str, full_count: int, builder: str, numbered: bool, original: LocalFiles
) -> Source:
    archives = (f"{name}*.zip",)
    return Source(
        name=name,
        size=SIZE,
        channels=3,
        episodes=ANY_SHOT_PHOTOS,
        split_rule=split_at_random,
        fetch=partial(tfds.download, builder, numbered=numbered),
        local=(LocalFiles(archives, partial(images_in_archives, archives)), original),
        full_count=full_count,
    )


FLOWERS102 = _photos(
    "flowers102",
    8189,
    "oxford_flowers102",
    numbered=True,
    original=LocalFiles((FLOWERS, FLOWER_LABELS), _original_flowers),
)
DTD = _photos(
    "dtd", 5640, "dtd", numbered=False, original=LocalFiles((TEXTURES,), _original_textures)
)
PARTS = (OMNIGLOT, FLOWERS102, DTD)


def _with_files_in(source: Source, folder: Path | None) -> Source:
    """OVD, with the digest of those of its files that are at hand."""
    found = [_files_of(part, folder) for part in PARTS]
    paths = [path for place, files in found if place and files for path in files.found_in(place)]
    return replace(source, digest=digest([file_digest(path) for path in paths]) if paths else None)


def _files_of(part: Source, folder: Path | None) -> tuple[Path | None, LocalFiles | None]:
    """The folder and the files of one part of OVD, looked for in its subfolder and then above."""
    places = [folder / part.name, folder] if folder else []
    for place in places:
        if files := part.files_at_hand(place):
            return place, files
    return next((place for place in places if place.is_dir()), None), None


def _union(scratch: Path, folder: Path | None) -> LabelledImages:
    """Each part from its files, or else downloaded. Drawings become light on dark."""
    for part in PARTS:
        place, files = _files_of(part, folder)
        images = files.read(place) if place and files else part.fetch(scratch / part.name, place)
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
    full_count=sum(part.full_count or 0 for part in PARTS),
    subfolder=".",
    layouts=(_with_files_in,),
)
