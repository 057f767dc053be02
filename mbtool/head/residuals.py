"""How much of an image the examples cannot explain, which tells images of another kind apart.

In each block of features, an image is projected onto the centred examples with a ridge. What is
left is the predictive variance of a Gaussian process with a linear kernel, which has a closed form
for leaving an example out (Dubrule 1983).
"""

from types import ModuleType

import numpy as np

from mbtool.episode import Array

RIDGE = 0.3  # times the examples' mean squared length


def fit(blocks: np.ndarray) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """From [blocks, examples, width]: the projection, and each example's left-out log residual."""
    centre, count = blocks.mean(axis=1, keepdims=True), blocks.shape[1]
    centred = blocks - centre
    gram = centred @ centred.mT
    spread = np.trace(gram, axis1=1, axis2=2)[:, None, None] / count + 1e-9
    inverse = np.linalg.inv(gram / spread + RIDGE * np.eye(count, dtype=gram.dtype))
    inverse = (inverse + inverse.mT) / 2
    # The second term allows for the centre, which the left-out example has shaped too.
    precisions = np.diagonal(inverse, axis1=1, axis2=2) - 1 / (count * RIDGE)
    left_out = 1 / np.maximum(precisions, 1e-6) - RIDGE
    projection = {
        "residual/centre": centre,
        "residual/basis": centred.mT @ np.linalg.cholesky(inverse) / spread**0.5,
        "residual/spread": spread[..., 0],
        "residual/floor": np.full_like(spread[..., 0], RIDGE / count),
    }
    return projection, np.log(np.maximum(left_out, 1e-6)).mean(axis=0)


def log_residuals(projection: dict[str, Array], blocks: Array, ops: ModuleType) -> Array:
    """Each image's log residual, averaged over the blocks."""
    centred = blocks - projection["residual/centre"]
    explained = centred @ projection["residual/basis"]
    whole, part = (ops.einsum("bew,bew->be", each, each) for each in (centred, explained))
    left = ops.maximum(whole - part, 0) / projection["residual/spread"]
    return ops.mean(ops.log(left + projection["residual/floor"]), axis=0)
