"""The anomaly score `unknown`: how far an image is from a class, and how much of it is new.

Nearness tells a new class of the same kind of image. But a cosine drops the distance, so it takes
the residual to tell an image of another kind altogether.
"""

from types import ModuleType

import numpy as np

from mbtool.episode import Array
from mbtool.head import residuals
from mbtool.head.experts import as_blocks
from mbtool.heuristics.folds import deal_into_folds

NEARNESS_WEIGHT, RESIDUAL_WEIGHT = 3.0, 1.2
# A residual so many deviations above the examples' own decides almost alone.
EDGE, EXCESS_WEIGHT = 2.0, 20.0
MOST_ANCHORS = 64  # examples that explain an image: more cost time, and tell little more
PRIOR_SHOTS, LEAST_NEARNESS = 2, 0.05


def anchors_among(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The anchors' rows, taken from each class in turn and by content, whatever their order."""
    order = np.argsort(features.sum(axis=1))
    turns = deal_into_folds(labels[order], len(labels), np)
    return order[np.argsort(turns, kind="stable")[:MOST_ANCHORS]]


def projection_for(
    features: np.ndarray, anchors: np.ndarray, width: int
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The projection onto the anchors, and each anchor's log residual when it is left out."""
    projection, left_out = residuals.fit(as_blocks(features[anchors], width, np))
    edge = left_out.mean(keepdims=True) + EDGE * left_out.std()
    return projection | {"residual/edge": edge}, left_out


def nearness_scales(left_out: np.ndarray, judged: np.ndarray) -> np.ndarray:
    """[ways]: above 1 for a loose class, whose own images are seldom near its mean.

    `left_out` has the examples' cosines, mixed over the blocks. `judged` is one-hot in those that
    are evidence.
    """
    totals, sizes = np.sum(left_out * judged, axis=0), judged.sum(axis=0)
    usual = np.maximum(totals.sum() / np.maximum(sizes.sum(), 1), LEAST_NEARNESS)
    own = (totals + PRIOR_SHOTS * usual) / (sizes + PRIOR_SHOTS)
    return np.asarray(usual / np.maximum(own, LEAST_NEARNESS))


def unknown_from(
    posterior: dict[str, Array], cosines: Array, log_residuals: Array, ops: ModuleType
) -> Array:
    """Each example's `unknown`, from 0 to 1. `cosines` is [examples, ways], mixed over blocks."""
    nearness = ops.max(cosines * posterior["nearness_scales"], axis=1)
    excess = ops.maximum(log_residuals - posterior["residual/edge"], 0)
    score = RESIDUAL_WEIGHT * log_residuals + EXCESS_WEIGHT * excess - NEARNESS_WEIGHT * nearness
    return squashed(score, ops)


def squashed(score: Array, ops: ModuleType) -> Array:
    """The score between 0 and 1. Unlike a sigmoid, this still ranks far strangers in 32 bits."""
    return (1 + score / ops.sqrt(score * score + 4)) / 2
