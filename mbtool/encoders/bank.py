"""A few images' patches, with which those of any other image are compared."""

import hashlib
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from mbtool.encoders.patch_codes import unpacked
from mbtool.head import patches

BANK_IMAGES = 12
LONE_ODDNESS = 0.3  # about that of two parts of one kind, for a bank that has no two to compare


class Bank:
    def __init__(
        self, codes: Sequence[np.ndarray] | np.ndarray, width: int, is_good: bool = False
    ) -> None:
        """`is_good` says that its images are known to be ordinary, and are no mere sample."""
        self.codes, self.width, self.is_good = np.array(codes), width, is_good
        self.identity = hashlib.sha256(self.codes.data).hexdigest()[:16] + " good" * is_good

    @cached_property
    def patches(self) -> np.ndarray:
        return unpacked(self.codes, self.width)

    def distances_by_image(self, code: np.ndarray) -> np.ndarray:
        """[patches, bank images], for one image."""
        return patches.distances_by_image(self.patches, unpacked(code[None], self.width), np)[0]

    @cached_property
    def usual_oddness(self) -> float:
        """The median oddness of the bank's own images, each judged by the others."""
        if len(self.codes) < 2:
            return LONE_ODDNESS
        by_image = [np.delete(self.distances_by_image(x), n, 1) for n, x in enumerate(self.codes)]
        return float(np.median(patches.oddness(patches.unusualness(np.stack(by_image), np), np)))

    def compared(self, code: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One image's blocks of unusual patches, and how unusual each patch is, in 16 bits."""
        own = unpacked(code[None], self.width)
        by_image = patches.distances_by_image(self.patches, own, np)
        blocks = patches.unusual_blocks(own, unusual := patches.unusualness(by_image, np), np)
        # One of a sample would hide its own defect. The blocks only rank its patches, and hold.
        is_other = (self.codes != code).any(axis=1)
        if not (self.is_good or is_other.all()) and is_other.any():
            unusual = patches.unusualness(by_image[..., is_other], np)
        return blocks[0].astype("f2"), unusual[0].astype("f2")
