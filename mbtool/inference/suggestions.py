"""Which images are most worth labelling next."""

from collections.abc import Sequence

import numpy as np

from mbtool.inference.answers import Suggestion
from mbtool.inference.heads.protocol import Head
from mbtool.inference.learned import Learned
from mbtool.inference.loaded_run import LoadedRun
from mbtool.inference.reader import Read
from mbtool.inference.support import Support
from mbtool.nets.layered.arrays import unit

MOST_SUGGESTED = 1000
MOST_COMPARED = 1500  # images, each with every other
COMPONENTS = 32
FEWEST_SHOTS = 2  # on average, before the classifier's doubts are a better guide than a spread


def suggestions_among(
    candidates: Sequence[Read], support: Support, model: LoadedRun, count: int
) -> list[Suggestion]:
    inputs, probabilities = [each.inputs for each in candidates], None
    if candidates and len(support.classes) > 1:
        probabilities = Learned(model, support, 0.9, "uniform").adapted.answer(np.stack(inputs))[0]
    return [
        Suggestion(
            candidates[row].path,
            None if probabilities is None else support.classes[probabilities[row].argmax()],
        )
        for row in most_useful(model.head, inputs, support, probabilities, count)
    ]


def most_useful(
    head: Head,
    candidates: Sequence[np.ndarray],
    support: Support,
    probabilities: np.ndarray | None,
    count: int,
) -> list[int]:
    """Places in `candidates`, the best first.

    Each pick is a doubtful image that brings many doubtful images nearer to a labelled one. While
    all are equally doubtful, the picks spread over the folder. Later they are unsure, typical of
    many others, and unlike each other.
    """
    if len(candidates) < 2:
        return list(range(len(candidates)))
    doubts, rng = np.ones(len(candidates), np.float32), np.random.RandomState(0)
    if probabilities is not None and len(support.examples) >= FEWEST_SHOTS * len(support.classes):
        second, first = np.sort(probabilities, axis=1)[:, -2:].T
        doubts = (1.001 - (first - second)).astype(np.float32)
    # Of very many, a sample in which the doubtful are likelier.
    pool = np.argsort(rng.exponential(size=len(doubts)) / doubts)[:MOST_COMPARED]
    labelled = [support.examples[n].inputs for n in rng.permutation(len(support.examples))]
    inputs = np.stack([*(candidates[row] for row in pool), *labelled[:MOST_COMPARED]])
    vectors, doubts = _main_components(head.embed(inputs)), doubts[pool]
    likeness = np.maximum(vectors[: len(pool)] @ vectors.T, 0) ** 2
    covered, likeness = likeness[:, len(pool) :].max(axis=1, initial=0), likeness[:, : len(pool)]
    picks: list[int] = []
    for _ in range(min(count, len(pool))):
        gains = doubts * (doubts @ np.maximum(likeness - covered[:, None], 0))
        gains[picks] = -1
        picks.append(int(gains.argmax()))
        covered = np.maximum(covered, likeness[:, picks[-1]])
    return pool[picks].tolist()


def _main_components(vectors: np.ndarray) -> np.ndarray:
    """Half whitened, so that no one direction, such as the lighting, decides what is alike."""
    from sklearn.utils.extmath import randomized_svd

    directions = unit(vectors - vectors.mean(axis=0), np)
    places, sizes, _ = randomized_svd(directions, COMPONENTS, n_iter=3, random_state=0)
    return unit(places * np.sqrt(sizes), np)
