"""Segmentation masks, which many data sets keep beside their images."""

import re
from collections.abc import Iterable
from pathlib import Path

from mbtool.errors import MbtoolError
from mbtool.images.folders import IMAGE_SUFFIX
from mbtool.images.reference import Label
from mbtool.names import as_text, some_of

WORD = r"(mask|seg|segmentation|gt|ground[ _-]?truth|label|annotation)s?"
MASK_NAME = re.compile(rf"(?:{WORD}[ _.-])?(?P<stem>.+?)(?:[ _.-]{WORD}(?:[ _-]?\d+)?)?", re.I)


def check_no_masks(labels: Iterable[Label]) -> None:
    """Refuse an image that is named as the mask of another in its class. It may be either."""
    files = [(x.name, Path(x.image.path)) for x in labels if IMAGE_SUFFIX.search(x.image.path)]
    images = {(name, path.stem) for name, path in files if not _masked_stem(path)}
    if masks := [f"{name}/{x.name}" for name, x in files if (name, _masked_stem(x)) in images]:
        raise MbtoolError(
            as_text(
                f"{len(masks):,} files are named like masks of other images: {some_of(masks)}."
            ),
            "Move masks out of the class folders. If these are examples, rename them, or list all "
            "the examples in a table of path,label.",
        )


def _masked_stem(path: Path) -> str | None:
    """The stem x of a mask named like x_mask.png, mask_x.png or masks/x.png, or else None."""
    named = MASK_NAME.fullmatch(path.stem)
    stem = named["stem"] if named else path.stem
    return stem if stem != path.stem or re.fullmatch(WORD, path.parent.name, re.I) else None
