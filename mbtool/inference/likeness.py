"""Which of a folder's images are alike: the nearest to a given one, and groups."""

import math
from collections.abc import Sequence

import numpy as np

from mbtool.head.arrays import unit
from mbtool.inference.heads.protocol import Head
from mbtool.inference.shelf import Shelf

COMPONENTS, AT_ONCE = 32, 1024
MOST_GROUPS = 8


def nearest(
    head: Head, shelf: Shelf, places: Sequence[int], models: Sequence[np.ndarray], count: int
) -> list[int]:
    """Those of the places whose images are likest to any of the models, the likest first."""
    if not len(places):
        return []
    # A head embeds images relative to each other, so each lot must be a fair sample of the rest.
    shuffled, likeness = np.random.RandomState(0).permutation(places), []
    for lot in np.array_split(shuffled, math.ceil(len(places) / AT_ONCE)):
        vectors = unit(head.embed(np.concatenate([shelf.inputs_at(lot), models])), np)
        likeness.append(np.max(vectors[: len(lot)] @ vectors[len(lot) :].T, axis=1))
    return shuffled[np.argsort(-np.concatenate(likeness), kind="stable")[:count]].tolist()


def groups_among(head: Head, inputs: np.ndarray, usual: np.ndarray) -> list[list[int]]:
    """The rows in groups of like images: the largest first, each from its most typical on.

    `usual` has some other images of the folder, against which these are told apart.
    """
    if len(inputs) < 3:
        return [[row] for row in range(len(inputs))]
    from sklearn.cluster import AgglomerativeClustering

    vectors = main_components(head.embed(np.concatenate([inputs, usual])))[: len(inputs)]
    count = min(math.ceil(math.sqrt(len(inputs) / 2)), MOST_GROUPS)
    labels = AgglomerativeClustering(count).fit_predict(vectors)
    groups = sorted(
        (np.flatnonzero(labels == each) for each in range(count)), key=len, reverse=True
    )
    return [x[np.argsort(-vectors[x] @ vectors[x].mean(axis=0))].tolist() for x in groups]


def main_components(vectors: np.ndarray) -> np.ndarray:
    """The principal components, half whitened so that none, such as lighting, dominates."""
    from sklearn.utils.extmath import randomized_svd

    directions = unit(vectors - vectors.mean(axis=0), np)
    places, sizes, _ = randomized_svd(directions, COMPONENTS, n_iter=3, random_state=0)
    return unit(places * np.sqrt(sizes), np)
