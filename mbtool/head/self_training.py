"""A second opinion, from experts that have also learned the surest pseudo-labels of a folder.

An image that taught the experts would only get its own pseudo-label back. So a kernel ridge
regression over the folder corrects them towards each image's left-out answer. Its kernel is the
cosine, so the corrected experts are linear again, and hold no image.
"""

from types import ModuleType
from typing import NamedTuple

import numpy as np

from mbtool.episode import Array
from mbtool.head import answering
from mbtool.head.arrays import transposed, unit
from mbtool.head.experts import Experts, as_blocks

RIDGE = 0.01  # the cosine of an image with itself is 1


class SecondOpinion(NamedTuple):
    posterior: answering.Posterior
    of_examples: np.ndarray  # [examples, ways], each left out

    def scores(self, features: Array, ops: ModuleType) -> Array:
        """[images, ways]: cosines, mixed over the blocks."""
        kept = self.posterior
        scores = answering.mixed(kept, answering.cosines_of(kept, features, ops), ops)
        if "folder" not in kept:
            return scores
        cosines = answering.cosines_of(kept | {"kernel": kept["folder"]}, features, ops)
        likeness = ops.maximum(answering.mixed(kept, cosines, ops), 0) ** kept["degree"]
        return scores + likeness @ kept["corrections"]


def second_opinion(
    experts: Experts,
    folder: np.ndarray,
    has_taught: np.ndarray,
    block_shares: np.ndarray,
    degree: int,
) -> SecondOpinion:
    """The last examples of the experts are the images of `folder` that `has_taught` marks.

    A `degree` above 1 raises the kernel to that power, which leaves other images' answers alone.
    """
    kept = {"centre": experts.centre, "kernel": experts.kernel, "block_shares": block_shares}
    left_out = answering.mixed(kept, experts.leave_one_out(), np)
    of_examples, of_teachers = np.split(left_out, [-has_taught.sum()])
    wanted = np.zeros((len(folder), left_out.shape[1]), np.float32)
    wanted[has_taught] = of_teachers - SecondOpinion(kept, of_examples).scores(
        folder[has_taught], np
    )

    directions = unit(as_blocks(folder, experts.centre.shape[-1], np) - experts.centre, np)
    columns = transposed(directions, np)
    gram = sum(
        share * (rows @ rows.T) for share, rows in zip(block_shares, directions, strict=True)
    )
    gram = gram if degree == 1 else np.maximum(gram, 0) ** degree
    corrections = np.linalg.solve(gram + RIDGE * np.eye(len(folder), dtype=np.float32), wanted)
    if degree == 1:
        return SecondOpinion(kept | {"kernel": experts.kernel + columns @ corrections}, of_examples)
    local = {"folder": columns, "corrections": corrections, "degree": np.float32(degree)}
    return SecondOpinion(kept | local, of_examples)
