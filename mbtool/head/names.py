"""The classes' names as one more expert, which is weighed by how well it fits the examples."""

from types import ModuleType
from typing import NamedTuple

import numpy as np

from mbtool.episode import Array
from mbtool.head.arrays import softmax
from mbtool.head.layered import FittedLayers, LayeredHead
from mbtool.head.protocol import Labelled, Scores

WEIGHTS = np.geomspace(0.5, 200, 30)  # from a name's cosine to its logit
USUAL_WEIGHT, DEVIATION = 10.0, 1.5  # of the weight's prior, which is log-normal
# A class's only example cannot be left out, so it shows only how well the names do alone. Beside
# the head, which knows some of the same, they earn this share of that weight.
BESIDE_THE_HEAD = 0.6


class NameScores(NamedTuple):
    """Each image's cosine to each class's name. A class with no name has a vector of zeros."""

    block: slice  # of the features
    vectors: np.ndarray  # [width, ways]
    centre: np.ndarray  # [width]: some names are near to every image, which this takes off

    def of(self, features: Array) -> Array:
        return (features[:, self.block] - self.centre) @ self.vectors


class HeadWithNames(LayeredHead):
    def __init__(self, head: LayeredHead, names: NameScores) -> None:
        super().__init__(head.prior)
        self.names = names

    def fit(self, support: Labelled) -> "FittedWithNames":
        return FittedWithNames(self, support)


class FittedWithNames(FittedLayers):
    def __init__(self, head: HeadWithNames, support: Labelled) -> None:
        super().__init__(head, support)
        self.names, self._plain = head.names, super().leave_one_out()
        is_distinct = self.originals == np.arange(len(self.labels))
        is_alone = np.bincount(self.labels[is_distinct])[self.labels, None] == 1
        scores = self.names.of(self.features)
        logits = np.where(is_alone, 0, np.log(self._plain.probabilities + 1e-30))
        tried = logits + WEIGHTS[:, None, None] * np.where(
            is_alone, scores / BESIDE_THE_HEAD, scores
        )
        of_truth = softmax(tried, np)[:, np.arange(len(scores)), self.labels]
        evidence = np.log(of_truth + 1e-30) * (is_distinct & support.is_evidence)
        posterior = evidence.sum(axis=1) - (np.log(WEIGHTS / USUAL_WEIGHT) / DEVIATION) ** 2 / 2
        self.weight = float(softmax(posterior, np) @ WEIGHTS)
        self._unaided = (softmax(posterior - evidence.T, np) @ WEIGHTS)[:, None].astype(np.float32)

    def answer(self, features: Array, ops: ModuleType = np) -> Scores:
        return self._with_names(super().answer(features, ops), features, self.weight, ops)

    def leave_one_out(self) -> Scores:
        return self._with_names(self._plain, self.features, self._unaided, np)

    def _with_names(self, plain: Scores, features: Array, weight: Array, ops: ModuleType) -> Scores:
        logits = ops.log(plain.probabilities + 1e-30) + weight * self.names.of(features)
        return Scores(softmax(logits, ops), plain.unknown)
