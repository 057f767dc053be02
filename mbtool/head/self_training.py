"""A second opinion, from experts that have also learned the surest guesses for a folder.

An image that taught them would only get its own guess back. So they remember it, and answer it as
they would have without it.
"""

from types import ModuleType
from typing import NamedTuple

import numpy as np

from mbtool.episode import Array
from mbtool.head import answering
from mbtool.head.arrays import indicator
from mbtool.head.experts import Experts

SIGNATURE = 32  # features, which are enough to know an image again
SAME_IMAGE = 0.01  # of the usual squared distance between neighbours: rounding stays well within


class SecondOpinion(NamedTuple):
    posterior: answering.Posterior
    of_examples: np.ndarray  # [examples, ways], each left out

    def scores(self, features: Array, ops: ModuleType) -> Array:
        """[images, ways]: cosines. An image that taught the experts gets its left-out ones."""
        kept = self.posterior
        own = _signatures(features) - kept["mean_signature"]
        is_same = _squared_distances(own, kept["signatures"], ops) <= kept["reach"]
        same = indicator(is_same, own, ops)
        shares = same / ops.maximum(ops.sum(same, axis=1, keepdims=True), 1)
        cosines = answering.mixed(kept, answering.cosines_of(kept, features, ops), ops)
        return cosines + shares @ kept["corrections"]


def second_opinion(experts: Experts, guessed: np.ndarray, block_shares: Array) -> SecondOpinion:
    """Build the second opinion. `guessed` has the features of the last, guessed, examples."""
    kept = {"centre": experts.centre, "kernel": experts.kernel, "block_shares": block_shares}
    of_examples, of_guessed = np.split(
        answering.mixed(kept, experts.leave_one_out(), np), [-len(guessed)]
    )
    kept["corrections"] = of_guessed - answering.mixed(
        kept, answering.cosines_of(kept, guessed, np), np
    )
    kept["mean_signature"] = _signatures(guessed).mean(axis=0)
    kept["signatures"] = signatures = _signatures(guessed) - kept["mean_signature"]
    to_neighbours = np.sort(_squared_distances(signatures, signatures, np), axis=1)[:, 1]
    kept["reach"] = np.float32(SAME_IMAGE * np.median(to_neighbours))
    return SecondOpinion(kept, of_examples)


def _signatures(features: Array) -> Array:
    return features[:, :: max(features.shape[1] // SIGNATURE, 1)]


def _squared_distances(first: Array, second: Array, ops: ModuleType) -> Array:
    squares = ops.sum(first * first, axis=1, keepdims=True) + ops.sum(second * second, axis=1)
    return squares - 2 * first @ ops.transpose(second)
