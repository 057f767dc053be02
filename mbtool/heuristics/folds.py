"""Folds for cross-validation, in which every class is held out evenly."""

from types import ModuleType

from mbtool.episode import Array


def deal_into_folds(labels: Array, count: int, ops: ModuleType) -> Array:
    """Each example's fold, dealt in turn within its class. A class's only example gets -1.

    `ops` is NumPy, or `keras.ops` within a graph.
    """
    places = ops.cumsum(ops.ones_like(labels))
    ranks = ops.argsort(ops.argsort(labels * ops.max(places) + places))  # by class, then by place
    in_order = ops.sort(labels)
    first, end = (ops.searchsorted(in_order, labels, side=side) for side in ("left", "right"))
    return ops.where(end - first > 1, ops.subtract(ranks, first) % count, -1)
