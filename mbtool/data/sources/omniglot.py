"""Omniglot (Lake et al. 2015) in the split of Vinyals et al. (2016)."""

from functools import partial
from pathlib import Path

from mbtool.data.sources import tfds
from mbtool.data.sources.archives import images_in_archives
from mbtool.data.sources.source import ANY_SHOT_DRAWINGS, LabelledImages, LocalFiles, Source

ARCHIVES = ("images_background.zip", "images_evaluation.zip")
VALIDATION_ALPHABETS = {"Armenian", "Bengali", "Early_Aramaic", "Hebrew", "Mkhedruli_(Georgian)"}
TEST_ALPHABETS = {
    "Kannada", "Keble", "Malayalam", "Manipuri", "Mongolian", "Old_Church_Slavonic_(Cyrillic)",
    "Oriya", "Sylheti", "Syriac_(Serto)", "Tengwar", "Tibetan", "ULOG",
}  # fmt: skip
# The split cuts this one alphabet in two.
TEST_GURMUKHI = {"character42", "character43", "character44", "character45"}


def _download(scratch: Path, folder: Path | None) -> LabelledImages:
    # The builder's two "small" splits only repeat images of these.
    for label, image in tfds.download("omniglot", scratch, folder, ("train", "test"), ARCHIVES):
        alphabet, index = label.rsplit("_", 1)
        yield f"{alphabet}/character{int(index) + 1:02d}", image


def _split_of(name: str) -> str:
    alphabet, character, *_rotation = name.split("/")
    if alphabet in TEST_ALPHABETS or (alphabet == "Gurmukhi" and character in TEST_GURMUKHI):
        return "test"
    return "val" if alphabet in VALIDATION_ALPHABETS else "train"


OMNIGLOT = Source(
    name="omniglot",
    size=28,
    channels=1,
    episodes=ANY_SHOT_DRAWINGS,
    split_rule=lambda names: {name: _split_of(name) for name in names},
    fetch=_download,
    local=(LocalFiles(ARCHIVES, partial(images_in_archives, ARCHIVES, depth=2)),),
    full_count=32_460,
    rotations=True,
)
