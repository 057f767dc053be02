"""The 8 x 8 handwritten digits that come with scikit-learn (Alpaydin and Kaynak 1998)."""

from pathlib import Path

import numpy as np
from PIL import Image

from mbtool.data.sources.source import ANY_SHOT_DRAWINGS, LabelledImages, Source, all_for_testing


def _load(_scratch: Path, _folder: Path | None) -> LabelledImages:
    from sklearn.datasets import load_digits

    digits = load_digits()
    for label, ink in zip(digits.target, digits.images, strict=True):
        # They fill their frame, where other drawings have a margin.
        pixels = np.pad(ink * 255 / 16, 2).round().astype(np.uint8)
        yield str(label), Image.fromarray(pixels)


DIGITS = Source(
    name="digits",
    size=28,
    channels=1,
    episodes=ANY_SHOT_DRAWINGS,
    split_rule=all_for_testing,
    fetch=_load,
)
