"""What NumPy and `keras.ops` do not both have."""

from types import ModuleType

from mbtool.episode import Array


def unit(vectors: Array, ops: ModuleType) -> Array:
    return vectors / ops.sqrt(ops.sum(vectors * vectors, axis=-1, keepdims=True) + 1e-9)


def transposed(matrices: Array, ops: ModuleType) -> Array:
    return ops.swapaxes(matrices, -1, -2)


def identity_like(matrices: Array, ops: ModuleType) -> Array:
    """An identity matrix of these matrices' size, even where a graph does not know that size."""
    places = ops.cumsum(ops.ones_like(matrices[0, 0]))
    return indicator(ops.equal(places[:, None], places), places, ops)


def indicator(mask: Array, like: Array, ops: ModuleType) -> Array:
    """The mask as ones and zeros, of the same type as `like`."""
    one = ops.ones_like(ops.sum(like))
    return ops.where(mask, one, 0 * one)


def softmax(logits: Array, ops: ModuleType, axis: int = -1) -> Array:
    odds = ops.exp(logits - ops.max(logits, axis=axis, keepdims=True))
    return odds / ops.sum(odds, axis=axis, keepdims=True)


def softplus(values: Array, ops: ModuleType) -> Array:
    return ops.log1p(ops.exp(values))
