"""CIFAR-FS: CIFAR-100 (Krizhevsky 2009) in the split of Bertinetto et al. (2019)."""

from functools import partial
from pathlib import Path

from mbtool.data.sources import tfds
from mbtool.data.sources.archives import zipped_images
from mbtool.data.sources.source import ANY_SHOT_PHOTOS, LabelledImages, LocalFiles, Source

ARCHIVES = "cifar_fs*.zip"
VALIDATION_CLASSES = {
    "beaver", "beetle", "butterfly", "camel", "cattle", "crab", "crocodile", "flatfish", "lamp",
    "maple_tree", "motorcycle", "otter", "sea", "shark", "television", "tractor",
}  # fmt: skip
TEST_CLASSES = {
    "baby", "bed", "bicycle", "chimpanzee", "fox", "leopard", "man", "pickup_truck", "plain",
    "poppy", "rocket", "rose", "snail", "sweet_pepper", "table", "telephone", "wardrobe", "whale",
    "woman", "worm",
}  # fmt: skip


def _read(folder: Path) -> LabelledImages:
    for archive in sorted(folder.glob(ARCHIVES)):
        yield from zipped_images(archive)


def _split_of(name: str) -> str:
    if name in TEST_CLASSES:
        return "test"
    return "val" if name in VALIDATION_CLASSES else "train"


CIFAR_FS = Source(
    name="cifar_fs",
    size=32,
    channels=3,
    episodes=ANY_SHOT_PHOTOS,
    split_rule=lambda names: {name: _split_of(name) for name in names},
    fetch=partial(tfds.download, "cifar100"),
    local=LocalFiles((ARCHIVES,), _read),
    full_count=60_000,
)
