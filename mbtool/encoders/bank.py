"""A few images' patches, with which those of any other image are compared."""

import hashlib
from collections.abc import Sequence
from typing import Literal

import numpy as np

from mbtool.encoders.patch_codes import unpacked
from mbtool.head import patches

BANK_IMAGES = 12
LONE_SCORE = 0.3  # about that of two parts of one kind, for a bank that has no two to compare

# A bank of the examples changes with them, and one of the folder stays. Both are a mere sample,
# which may hold a defect. A detector's is "good", or "mostly good" if it has unlabelled images too.
Origin = Literal["examples", "folder", "good", "mostly good"]


class Bank:
    def __init__(
        self, codes: Sequence[np.ndarray] | np.ndarray, width: int, origin: Origin = "examples"
    ) -> None:
        self.codes, self.width, self.origin = np.array(codes), width, origin
        self.is_sample = origin in ("examples", "folder")
        # The likest image may be the very one that is asked about, and so does not count.
        self.skipped = int(origin == "mostly good")
        own = hashlib.sha256(self.codes.data).hexdigest()[:16]
        self.identity = own if self.is_sample else f"{own} {origin}"
        self.patches = unpacked(self.codes, width)

    def distances_by_image(self, code: np.ndarray) -> np.ndarray:
        """[patches, bank images], for one image."""
        return patches.distances_by_image(self.patches, unpacked(code[None], self.width), np)[0]

    def typical_score(self) -> float:
        """The median anomaly score of the bank's own images, each judged by the others."""
        if len(self.codes) < 2:
            return LONE_SCORE
        some = enumerate(self.codes[:BANK_IMAGES])
        by_image = [np.delete(self.distances_by_image(code), n, 1) for n, code in some]
        scores = patches.image_scores(
            patches.patch_scores(np.stack(by_image), np, self.skipped), np
        )
        return float(np.median(scores))

    def compared(self, code: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One image's blocks of unusual patches, and each patch's anomaly score, in 16 bits."""
        own = unpacked(code[None], self.width)
        by_image = patches.distances_by_image(self.patches, own, np)
        unusual = patches.patch_scores(by_image, np, self.skipped)
        blocks = patches.unusual_blocks(own, unusual, np)
        # An image in the bank matches itself, so leave it out when scoring it. Its blocks depend
        # only on how its patches rank, which that match hardly changes.
        is_other = (self.codes != code).any(axis=1)
        if self.is_sample and is_other.any() and not is_other.all():
            unusual = patches.patch_scores(by_image[..., is_other], np)
        return blocks[0].astype("f2"), unusual[0].astype("f2")
