"""Segmentation masks, which many data sets keep beside their images."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from mbtool.images.decoding import UnreadableImage, upright

WORD = r"(mask|seg|segmentation|gt|ground[ _-]?truth|label|annotation)s?"
MASK_NAME = re.compile(rf"(?:{WORD}[ _.-])?(?P<stem>.+?)(?:[ _.-]{WORD}(?:[ _-]?\d+)?)?", re.I)
MOST_TONES, LEAST_SHARE = 4, 0.9  # a mask's few tones cover nearly all of it


def masks_among(files: Iterable[Path]) -> set[Path]:
    """The files of one class that are named as another's mask, and look like one."""
    files = list(files)
    images = {path.stem for path in files if not _masked_stem(path)}
    return {path for path in files if _masked_stem(path) in images and _is_flat(path)}


def _masked_stem(path: Path) -> str | None:
    """The stem x of a mask named like x_mask.png, mask_x.png or masks/x.png, or else None."""
    named = MASK_NAME.fullmatch(path.stem)
    stem = named["stem"] if named else path.stem
    return stem if stem != path.stem or re.fullmatch(WORD, path.parent.name, re.I) else None


def _is_flat(path: Path) -> bool:
    with suppress(UnreadableImage):
        counts = np.sort(upright(path).convert("L").histogram())
        return bool(counts[-MOST_TONES:].sum() >= LEAST_SHARE * counts.sum())
    return False
