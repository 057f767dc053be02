"""Which of a folder's images are alike, from vectors that are near where the images are."""

import math

import numpy as np

COMPONENTS, MOST_GROUPS = 32, 8
LAST_MERIT = 0.4  # of the last row of a ranking, against the first


def likeness_to(vectors: np.ndarray, models: np.ndarray) -> np.ndarray:
    """[images]: each one's cosine to the likest of the models."""
    return np.asarray(np.max(_unit(vectors) @ _unit(models).T, axis=1))


def varied_among(vectors: np.ndarray, count: int) -> list[int]:
    """Up to `count` rows. It prefers the earlier ones, and those unlike any that it has picked."""
    directions, picks = _unit(vectors), list[int]()
    merit, covered = np.linspace(1, LAST_MERIT, len(vectors)), np.zeros(len(vectors))
    for _ in range(min(count, len(vectors))):
        gains = merit * (1 - covered)
        gains[picks] = -np.inf
        picks.append(int(gains.argmax()))
        covered = np.maximum(covered, directions @ directions[picks[-1]])
    return picks


def groups_among(vectors: np.ndarray, count: int) -> list[list[int]]:
    """The first `count` rows in groups: the largest first, and each from its most typical on.

    The other rows are ordinary images, against which these are told apart.
    """
    if count < 3:
        return [[row] for row in range(count)]
    from sklearn.cluster import AgglomerativeClustering

    places = main_components(vectors)[:count]
    clusters = AgglomerativeClustering(min(math.ceil(math.sqrt(count / 2)), MOST_GROUPS)).fit(
        places
    )
    groups = (np.flatnonzero(clusters.labels_ == each) for each in range(clusters.n_clusters_))
    return [
        rows[np.argsort(-places[rows] @ places[rows].mean(axis=0))].tolist()
        for rows in sorted(groups, key=len, reverse=True)
    ]


def main_components(vectors: np.ndarray) -> np.ndarray:
    """The principal components, half whitened so that none, such as lighting, dominates."""
    from sklearn.utils.extmath import randomized_svd

    directions = _unit(vectors - vectors.mean(axis=0))
    places, sizes, _ = randomized_svd(directions, COMPONENTS, n_iter=3, random_state=0)
    return _unit(places * np.sqrt(sizes))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(vectors / np.sqrt(np.sum(vectors * vectors, axis=1, keepdims=True) + 1e-9))
