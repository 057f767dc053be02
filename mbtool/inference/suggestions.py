"""Which images are most worth labelling next."""

import heapq
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mbtool.head.arrays import unit
from mbtool.inference.answers import Suggestion
from mbtool.inference.heads.protocol import Head
from mbtool.inference.learned import Learned
from mbtool.inference.loaded_run import LoadedRun
from mbtool.inference.reader import Read
from mbtool.inference.support import Support
from mbtool.inference.unlabelled import MOST_STUDIED, sample_rank

MOST_SUGGESTED = 1000
MOST_COMPARED = 1500  # images, each with every other
COMPONENTS = 32
FEWEST_SHOTS = 2  # on average, before the classifier's doubts are a better guide than a spread
RANDOM_EVERY, FIRST_RANDOM = 4, 12  # labels: the first few are better spent on finding the classes


class Pick(NamedTuple):
    place: int  # among the candidates
    is_random: bool


def suggestions_among(
    candidates: Sequence[Read], support: Support, model: LoadedRun, count: int
) -> list[Suggestion]:
    """Suggest which candidates to label. They must be sorted by their contents' digests."""
    inputs, probabilities = [each.inputs for each in candidates], None
    if candidates and len(support.classes) > 1:
        sample = heapq.nsmallest(MOST_STUDIED, candidates, key=lambda x: sample_rank(x.path))
        probabilities = Learned(model, support.learning_from(sample)).answer(np.stack(inputs))[0]
    return [
        Suggestion(
            candidates[place].path,
            None if probabilities is None else support.classes[probabilities[place].argmax()],
            float(is_random),
        )
        for place, is_random in picks_among(model.head, inputs, support, probabilities, count)
    ]


def picks_among(
    head: Head,
    candidates: Sequence[np.ndarray],
    support: Support,
    probabilities: np.ndarray | None,
    count: int,
) -> list[Pick]:
    """Pick useful images, mixed with random ones whose labels can back a bound on errors.

    The candidates are in the order of their contents' digests, so the first are a random sample,
    and one that is left unlabelled is offered again.
    """
    labels, first = len(support.examples), max(FIRST_RANDOM, FEWEST_SHOTS * len(support.classes))
    turns = range(labels + 1, labels + 1 + min(count, len(candidates)))
    is_random = [turn > first and turn % RANDOM_EVERY == 0 for turn in turns]
    drawn = sum(is_random)
    rest = None if probabilities is None else probabilities[drawn:]
    useful = iter(_most_useful(head, candidates[drawn:], support, rest, len(turns) - drawn))
    in_order = iter(range(drawn))
    return [Pick(next(in_order) if each else drawn + next(useful), each) for each in is_random]


def _most_useful(
    head: Head,
    candidates: Sequence[np.ndarray],
    support: Support,
    probabilities: np.ndarray | None,
    count: int,
) -> list[int]:
    """The places in `candidates` of the most useful images, the best first.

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
    # If there are very many, compare only a sample, in which the doubtful are likelier.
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
    """The principal components, half whitened so that none, such as lighting, dominates."""
    from sklearn.utils.extmath import randomized_svd

    directions = unit(vectors - vectors.mean(axis=0), np)
    places, sizes, _ = randomized_svd(directions, COMPONENTS, n_iter=3, random_state=0)
    return unit(places * np.sqrt(sizes), np)
