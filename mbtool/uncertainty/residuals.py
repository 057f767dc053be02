"""How much of an image the examples cannot explain, which tells images of another kind apart.

In each block of features, an image is projected onto the centred examples with a ridge. What is
left is the predictive variance of a Gaussian process with a linear kernel, which has a closed form
for leaving an example out (Dubrule 1983).
"""

from types import ModuleType

from mbtool.episode import Array

RIDGE = 0.3  # times the examples' mean squared length


def fit(blocks: Array, ops: ModuleType) -> tuple[dict[str, Array], Array]:
    """From [blocks, examples, width]: the projection, and each example's left-out log residual."""
    centre = ops.mean(blocks, axis=1, keepdims=True)
    centred = blocks - centre
    gram = centred @ ops.swapaxes(centred, 1, 2)
    places = ops.cumsum(ops.ones_like(gram[0, 0]))
    identity, count = ops.maximum(1 - ops.abs(places[:, None] - places), 0), ops.max(places)
    spread = ops.sum(gram * identity, axis=(1, 2), keepdims=True) / count + 1e-9
    inverse = ops.linalg.inv(gram / spread + RIDGE * identity)
    inverse = (inverse + ops.swapaxes(inverse, 1, 2)) / 2
    # The second term allows for the centre, which the left-out example has shaped too.
    precisions = ops.sum(inverse * identity, axis=2) - 1 / (count * RIDGE)
    left_out = 1 / ops.maximum(precisions, 1e-6) - RIDGE
    projection = {
        "residual/centre": centre,
        "residual/basis": ops.swapaxes(centred, 1, 2) @ ops.linalg.cholesky(inverse) / spread**0.5,
        "residual/spread": spread[..., 0],
        "residual/floor": RIDGE / count * ops.ones_like(spread[..., 0]),
    }
    return projection, ops.mean(ops.log(ops.maximum(left_out, 1e-6)), axis=0)


def log_residuals(projection: dict[str, Array], blocks: Array, ops: ModuleType) -> Array:
    """Each image's log residual, averaged over the blocks."""
    centred = blocks - projection["residual/centre"]
    explained = centred @ projection["residual/basis"]
    whole, part = (ops.einsum("bew,bew->be", each, each) for each in (centred, explained))
    left = ops.maximum(whole - part, 0) / projection["residual/spread"]
    return ops.mean(ops.log(left + projection["residual/floor"]), axis=0)
