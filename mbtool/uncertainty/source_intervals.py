"""Intervals for the source that a checked folder came from, and so for its later images.

The folder is itself only a sample of its source, so these stay wide even if all of it was judged.
With equal weights, each is the exact binomial interval (Clopper and Pearson 1934). Otherwise the
hits and the others each count as a gamma variable of the same mean and variance, as in the
interval of Fay and Feuer (1997).
"""

import numpy as np
import scipy  # which loads its slow submodules only once they are used

from mbtool.uncertainty.audit import CONFIDENCE, Estimate


def share_in_source(
    weights: np.ndarray, is_hit: np.ndarray, undrawable: int = 0, image_weight: float = 1.0
) -> Estimate:
    """The share of hits, from a sample whose weights are at most 1.

    Images of the folder that were `undrawable`, since they had taught the classifier, may have
    been its hardest or its easiest. Each has the `image_weight`, and counts against either end.
    """
    if not len(weights):
        return Estimate(None, None)
    against = np.append(np.full(undrawable, image_weight), 1.0)
    hits, others = weights[is_hit], weights[~is_hit]
    low = 1 - _most(np.append(others, against), hits)
    high = _most(np.append(hits, against), others)
    return Estimate(float(np.clip(hits.sum() / weights.sum(), low, high)), (low, high))


def _most(hits: np.ndarray, others: np.ndarray) -> float:
    """The upper limit of the share that the weights of the hits have."""
    if not len(others):
        return 1.0
    hit_scale, other_scale = (each @ each / each.sum() for each in (hits, others))
    shapes = hits.sum() / hit_scale, others.sum() / other_scale
    share = scipy.special.betaincinv(*shapes, (1 + CONFIDENCE) / 2)
    return float(share * hit_scale / (share * hit_scale + (1 - share) * other_scale))
