"""CIFAR-FS: CIFAR-100 (Krizhevsky 2009) in the split of Bertinetto et al. (2019)."""

from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from mbtool.data.sources import tfds
from mbtool.data.sources.archives import images_in_archives, tarred_files
from mbtool.data.sources.source import (
    ANY_SHOT_PHOTOS,
    LabelledImages,
    LocalFiles,
    Source,
    split_by_lists,
)
from mbtool.data.sources.split_folders import from_split_folders
from mbtool.io.files import reading_archive

ORIGINAL, ARCHIVES = "cifar-100-binary.tar.gz", ("cifar_fs*.zip",)
RECORD = np.dtype([("coarse", "u1"), ("fine", "u1"), ("planes", "u1", (3, 32, 32))])
VALIDATION_CLASSES = {
    "beaver", "beetle", "butterfly", "camel", "cattle", "crab", "crocodile", "flatfish", "lamp",
    "maple_tree", "motorcycle", "otter", "sea", "shark", "television", "tractor",
}  # fmt: skip
TEST_CLASSES = {
    "baby", "bed", "bicycle", "chimpanzee", "fox", "leopard", "man", "pickup_truck", "plain",
    "poppy", "rocket", "rose", "snail", "sweet_pepper", "table", "telephone", "wardrobe", "whale",
    "woman", "worm",
}  # fmt: skip


def _original(folder: Path) -> LabelledImages:
    with reading_archive(folder / ORIGINAL):
        files = {path.name: content for path, content in tarred_files(folder / ORIGINAL)}
        try:
            names = files["fine_label_names.txt"].decode().split()
            for part in ("train.bin", "test.bin"):
                for _, label, planes in np.frombuffer(files[part], RECORD):
                    yield names[label], Image.fromarray(planes.transpose(1, 2, 0))
        except LookupError as error:
            raise ValueError(f"it is not CIFAR-100's binary version: {error}") from error


CIFAR_FS = Source(
    name="cifar_fs",
    size=32,
    channels=3,
    episodes=ANY_SHOT_PHOTOS,
    split_rule=partial(split_by_lists, VALIDATION_CLASSES, TEST_CLASSES),
    fetch=partial(tfds.download, "cifar100"),
    local=(
        LocalFiles(ARCHIVES, partial(images_in_archives, ARCHIVES)),
        LocalFiles((ORIGINAL,), _original),
    ),
    full_count=60_000,
    layouts=(from_split_folders,),
)
