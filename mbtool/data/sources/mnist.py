"""The test images of MNIST (LeCun et al.) and Fashion-MNIST (Xiao et al. 2017)."""

import gzip
import struct
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from mbtool.data.sources import tfds
from mbtool.data.sources.archives import unpacked
from mbtool.data.sources.source import (
    ANY_SHOT_DRAWINGS,
    LabelledImages,
    LocalFiles,
    Source,
    all_for_testing,
)
from mbtool.errors import MbtoolError
from mbtool.io.files import reading_archive

FILES = ("t10k-images-idx3-ubyte.gz", "t10k-labels-idx1-ubyte.gz")
GARMENTS = (
    "T-shirt/top", "Trouser", "Pullover", "Dress", "Coat",
    "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot",
)  # fmt: skip


def _read_idx(path: Path, dimensions: int) -> np.ndarray:
    with reading_archive(path), gzip.open(path) as file:
        content = unpacked(file)
        header = struct.Struct(f">4s{dimensions}I")
        if len(content) <= header.size or content[:4] != bytes([0, 0, 8, dimensions]):
            raise ValueError(f"it is no IDX file of {dimensions} dimensions")
        _magic, *shape = header.unpack_from(content)
        return np.frombuffer(content, np.uint8, offset=header.size).reshape(shape)


def _read(class_names: Sequence[str], folder: Path) -> LabelledImages:
    images, labels = _read_idx(folder / FILES[0], 3), _read_idx(folder / FILES[1], 1)
    if len(images) != len(labels) or labels.max() >= len(class_names):
        raise MbtoolError(
            f"The labels in {folder / FILES[1]} do not belong to the images beside them.",
            "Download both files again.",
        )
    for label, pixels in zip(labels, images, strict=True):
        yield class_names[label], Image.fromarray(pixels)


def _source(name: str, class_names: Sequence[str]) -> Source:
    return Source(
        name=name,
        size=28,
        channels=1,
        episodes=ANY_SHOT_DRAWINGS,
        split_rule=all_for_testing,
        fetch=partial(tfds.download, name, splits=("test",), wanted_files=FILES),
        local=(LocalFiles(FILES, partial(_read, class_names)),),
        full_count=10_000,
    )


MNIST = _source("mnist", "0123456789")
FASHION_MNIST = _source("fashion_mnist", GARMENTS)
