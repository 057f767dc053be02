"""CIFAR-FS: CIFAR-100 (Krizhevsky 2009) in the split of Bertinetto et al. (2019)."""

from functools import partial

from mbtool.data.sources import tfds
from mbtool.data.sources.archives import images_in_archives
from mbtool.data.sources.source import ANY_SHOT_PHOTOS, LocalFiles, Source, split_by_lists

ARCHIVES = ("cifar_fs*.zip",)
VALIDATION_CLASSES = {
    "beaver", "beetle", "butterfly", "camel", "cattle", "crab", "crocodile", "flatfish", "lamp",
    "maple_tree", "motorcycle", "otter", "sea", "shark", "television", "tractor",
}  # fmt: skip
TEST_CLASSES = {
    "baby", "bed", "bicycle", "chimpanzee", "fox", "leopard", "man", "pickup_truck", "plain",
    "poppy", "rocket", "rose", "snail", "sweet_pepper", "table", "telephone", "wardrobe", "whale",
    "woman", "worm",
}  # fmt: skip


CIFAR_FS = Source(
    name="cifar_fs",
    size=32,
    channels=3,
    episodes=ANY_SHOT_PHOTOS,
    split_rule=partial(split_by_lists, VALIDATION_CLASSES, TEST_CLASSES),
    fetch=partial(tfds.download, "cifar100"),
    local=LocalFiles(ARCHIVES, partial(images_in_archives, ARCHIVES)),
    full_count=60_000,
)
