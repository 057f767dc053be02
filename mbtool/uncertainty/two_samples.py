"""Whether two sets of images may be from one source, by permutation tests (Pitman 1937).

If they are, every way of dealing them into two such sets is as likely as the one that was seen. So
each p-value is exact, whatever the images and the statistic are (Phipson and Smyth 2010).
"""

import numpy as np

SHUFFLES = 999


def means_differ(first: np.ndarray, second: np.ndarray) -> float:
    """The p-value of Hotelling's statistic, for two arrays of [images, features]."""
    pooled = np.concatenate([first, second]).astype(float)
    white, sizes, _ = np.linalg.svd(pooled - pooled.mean(axis=0), full_matrices=False)
    return _p_value(np.sum(_sums(white[:, sizes > 1e-6 * sizes[0]], len(second)) ** 2, axis=1))


def shares_differ(first: np.ndarray, second: np.ndarray) -> tuple[float, int]:
    """For two arrays of class numbers: the p-value of the largest change, and whose that is."""
    classes, numbers = np.unique(np.concatenate([first, second]), return_inverse=True)
    members = np.eye(len(classes))[numbers]
    # A class of very few images would otherwise have the largest change of many a shuffle.
    spread = np.sqrt(members.var(axis=0) + 1 / len(second))
    changes = _sums((members - members.mean(axis=0)) / spread, len(second))
    return _p_value(abs(changes).max(axis=1)), int(classes[changes[0].argmax()])


def _sums(rows: np.ndarray, count: int) -> np.ndarray:
    """[1 + shuffles, columns]: the sum of the last `count` rows, and then of as many at random."""
    is_second = np.tile(np.arange(len(rows)) >= len(rows) - count, (1 + SHUFFLES, 1))
    is_second[1:] = np.random.default_rng(0).permuted(is_second[1:], axis=1)
    return np.asarray(is_second @ rows)


def _p_value(statistics: np.ndarray) -> float:
    return float(np.mean(statistics >= statistics[0] - 1e-9))
