"""mini-ImageNet (Vinyals et al. 2016) in the split of Ravi and Larochelle (2017)."""

from functools import partial
from pathlib import Path

from mbtool.data.sources.archives import images_in_archives
from mbtool.data.sources.source import (
    ANY_SHOT_PHOTOS,
    LabelledImages,
    LocalFiles,
    Source,
    split_by_lists,
)
from mbtool.errors import MbtoolError

ARCHIVES = ("train*.zip", "val.zip", "test.zip")
VALIDATION_CLASSES = {
    "n01855672", "n02091244", "n02114548", "n02138441", "n02174001", "n02950826", "n02971356",
    "n02981792", "n03075370", "n03417042", "n03535780", "n03584254", "n03770439", "n03773504",
    "n03980874", "n09256479",
}  # fmt: skip
TEST_CLASSES = {
    "n01930112", "n01981276", "n02099601", "n02110063", "n02110341", "n02116738", "n02129165",
    "n02219486", "n02443484", "n02871525", "n03127925", "n03146219", "n03272010", "n03544143",
    "n03775546", "n04146614", "n04149813", "n04418357", "n04522168", "n07613480",
}  # fmt: skip


def _ask_for_files(_scratch: Path, _folder: Path | None) -> LabelledImages:
    raise MbtoolError(
        "mini-ImageNet is cut from ImageNet, which cannot be downloaded without an account.",
        f"Put {', '.join(ARCHIVES)}, each with a folder of images per WordNet ID, into a folder "
        "and name it with --from, or into $MBTOOL_SOURCES/mini_imagenet.",
    )


MINI_IMAGENET = Source(
    name="mini_imagenet",
    size=84,
    channels=3,
    episodes=ANY_SHOT_PHOTOS,
    split_rule=partial(split_by_lists, VALIDATION_CLASSES, TEST_CLASSES),
    fetch=_ask_for_files,
    local=LocalFiles(ARCHIVES, partial(images_in_archives, ARCHIVES)),
    full_count=60_000,
)
