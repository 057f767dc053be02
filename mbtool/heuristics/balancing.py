"""How to balance the classes for one folder, inferred from the answers for its unlabelled images.

    logit_c = first_c x the examples' logit_c + second_c x the second opinion's logit_c + shift_c

The second opinion has learned the classes' shapes from the folder, and the shifts follow their
shares. EM for class shares (Saerens et al. 2002) takes the answers at their word. But a few
examples make errors that lean one way, which it mistakes for shares. So EM is only one of the clues
here. A small network weighs them, as omega's does in Bayesian TAML (Lee et al. 2020), and
`benchmarks/train_balancing.py` meta-trains it on even, uneven and dull folders.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import numpy as np
import scipy  # which loads its slow submodules only once they are used

from mbtool.episode import Array

WEIGHTS_FILE = Path(__file__).with_name("balancing.npz")
MOST_WAYS, MOST_SHOTS = 16, 30  # the most that the network saw in training
PRIOR_STRENGTH = 6  # of the network's class prior, in picks for each class
EVEN = np.array([0.5, 0.5, 0], np.float32)  # a class's balance, if both opinions count alike

Weights = Mapping[str, Array]


class Logits(NamedTuple):
    """One opinion's logits, centred over the classes."""

    of_folder: np.ndarray  # [images, ways]
    of_examples: np.ndarray  # [examples, ways], each left out
    labels: np.ndarray  # [examples]


@cache
def trained_weights() -> Weights:
    with np.load(WEIGHTS_FILE) as file:
        return dict(file)


def logits_of(probabilities: Array, ops: ModuleType) -> Array:
    return centred(ops.log(probabilities + 1e-12), ops)


def centred(scores: Array, ops: ModuleType) -> Array:
    return scores - ops.mean(scores, axis=-1, keepdims=True)


def blended(first: Array, second: Array, balance: Array) -> Array:
    """[..., images, ways], from two such logits and a balance of [..., ways, 3]."""
    of_first, of_second, shift = (balance[..., None, :, part] for part in range(3))
    return of_first * first + of_second * second + shift


def balance_from(weights: Weights, clues: Array, is_class: Array, ops: ModuleType) -> Array:
    """The balance, [..., ways, 3], from each class's clues and their mean and maximum over all.

    `is_class`, [..., ways, 1], is 0 where a batch of tasks is padded.
    """
    own = ops.tanh(clues @ weights["own/kernel"] + weights["own/bias"])
    mean = ops.sum(own * is_class, axis=-2, keepdims=True) / ops.sum(is_class, -2, keepdims=True)
    most = ops.max(own + 2 * (is_class - 1), axis=-2, keepdims=True)
    beside = mean @ weights["mean/kernel"] + most @ weights["most/kernel"]
    hidden = ops.maximum(own @ weights["hidden/kernel"] + beside + weights["hidden/bias"], 0)
    out = hidden @ weights["out/kernel"]
    # Bounded, so that no odd folder can silence an opinion.
    return ops.concatenate([ops.exp(ops.tanh(out[..., :2])) / 2, out[..., 2:]], axis=-1)


def allowing_for_picks(balance: np.ndarray, sizes: np.ndarray, picked: int) -> np.ndarray:
    """The balance, if that many of the examples were picked from the folder for how they look.

    Such picks gather where the folder's classes meet, so they already carry its shares. The more
    there are, the more the shifts follow the examples' own counts, and not the folder's again.
    """
    weight = picked / (picked + PRIOR_STRENGTH * len(sizes))
    shifts = (1 - weight) * balance[:, 2] + weight * np.log1p(sizes)
    return np.column_stack([balance[:, :2], shifts]).astype(np.float32)


def clues_from(first: Logits, second: Logits, sizes: np.ndarray, drawn: np.ndarray) -> np.ndarray:
    """The balancing network's inputs, [ways, clues], each of about unit size.

    `sizes` counts each class's examples, and `drawn` weighs those that were drawn at random.
    """
    images, ways = first.of_folder.shape
    one, other = (scipy.special.softmax(each.of_folder, axis=1) for each in (first, second))
    of_classes = [
        *_clues_of(first),
        *_clues_of(second),
        *map(_log_shares, (sizes, drawn)),
        np.log(np.minimum(sizes, MOST_SHOTS)) - 1,
        (np.sum(one * other, axis=0) + 0.5) / (one.sum(axis=0) + 1),  # how far the two agree
    ]
    of_task = [
        np.log(images / ways) / 2 - 1,
        np.log(min(ways, MOST_WAYS)) - 1.5,
        np.log1p(min(drawn.sum() / ways, MOST_SHOTS)),
        2 * one.max(axis=1).mean() - 1,
        first.of_folder.std() / 2,
    ]
    clues = np.stack(np.broadcast_arrays(*of_classes, *of_task), axis=1)
    return np.clip(clues, -5, 5).astype(np.float32)


def _clues_of(opinion: Logits) -> list[np.ndarray]:
    """Each class's share by several counts, how it stands out, and where the examples stray."""
    logits, ways = opinion.of_folder, opinion.of_folder.shape[1]
    probabilities, members = scipy.special.softmax(logits, axis=1), np.eye(ways)[opinion.labels]
    given = members.T @ scipy.special.softmax(opinion.of_examples, axis=1)  # [truth, answer]
    given = (given + 1 / ways) / (members.sum(axis=0)[:, None] + 1)
    counts = [
        np.bincount(logits.argmax(axis=1), minlength=ways),
        *(_em_counts(probabilities, steps) for steps in (1, 3, 20)),
    ]
    return [
        *map(_log_shares, counts),
        *(each / 3 for each in (logits.mean(0), logits.std(0), np.quantile(logits, 0.9, axis=0))),
        np.quantile(probabilities, 0.9, axis=0),
        given.diagonal(),
        np.log(given.sum(axis=0)),
    ]


def _log_shares(counts: np.ndarray) -> np.ndarray:
    """The log of each class's share over an even share, so 0 for a class of average size."""
    return np.log((counts + 0.5) / np.mean(counts + 0.5))


def _em_counts(probabilities: np.ndarray, steps: int) -> np.ndarray:
    counts = np.ones(probabilities.shape[1])
    for _ in range(steps):
        weighted = probabilities * (counts + 1e-6)
        counts = np.sum(weighted / weighted.sum(axis=1, keepdims=True), axis=0)
    return counts
