"""Whether two sets of images may be from one source, by permutation tests (Pitman 1937).

If they are, every way of dealing them into two such sets is as likely as the one that was seen. So
each p-value is exact, whatever the images and the statistic are (Phipson and Smyth 2010).
"""

from typing import NamedTuple

import numpy as np

SHUFFLES, RANK_POWER = 999, 6


class Kinds(NamedTuple):
    """Two arrays of [images, kinds]."""

    scores: np.ndarray
    is_answer: np.ndarray


def means_differ(first: np.ndarray, second: np.ndarray) -> float:
    """The p-value of Hotelling's statistic, for two arrays of [images, features]."""
    pooled = np.concatenate([first, second]).astype(float)
    white, sizes, _ = np.linalg.svd(pooled - pooled.mean(axis=0), full_matrices=False)
    return _p_value(np.sum(_sums(white[:, sizes > 1e-6 * sizes[0]], len(second)) ** 2, axis=1))


def share_rises(first: Kinds, second: Kinds) -> tuple[float, int]:
    """The p-value of the largest rise of any kind, and which kind that is.

    A kind rises if it is the answer more often, or if it has more of the highest scores. The second
    tells more of a rare kind that is hard to recognise.
    """
    pooled, is_answer = map(np.concatenate, zip(first, second, strict=True))
    ranks = np.column_stack([np.searchsorted(np.sort(x), x, side="right") for x in pooled.T])
    signs, count = np.hstack([is_answer, (ranks / len(pooled)) ** RANK_POWER]), len(second.scores)
    # A kind of very few images would otherwise have the largest rise of many a shuffle.
    spread = np.sqrt(signs.var(axis=0) + 1 / count)
    rises = _sums((signs - signs.mean(axis=0)) / spread, count)
    return _p_value(rises.max(axis=1)), int(rises[0].argmax() % pooled.shape[1])


def _sums(rows: np.ndarray, count: int) -> np.ndarray:
    """[1 + shuffles, columns]: the sum of the last `count` rows, and then of as many at random."""
    is_second = np.tile(np.arange(len(rows)) >= len(rows) - count, (1 + SHUFFLES, 1))
    is_second[1:] = np.random.default_rng(0).permuted(is_second[1:], axis=1)
    return np.asarray(is_second @ rows)


def _p_value(statistics: np.ndarray) -> float:
    return float(np.mean(statistics >= statistics[0] - 1e-9))
