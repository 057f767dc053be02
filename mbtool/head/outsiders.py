"""What "none of these" teaches: an image that is like those so marked is unknown too."""

from types import ModuleType

import numpy as np

from mbtool.episode import Array
from mbtool.head import answering
from mbtool.head.layered import LayeredHead
from mbtool.head.protocol import Labelled
from mbtool.heuristics.few_examples import anomaly_cutoff

LEAST_CHANCE, MOST_CHANCE = 0.5, 0.95  # of being an outsider, from which an image counts as one


class Outsiders:
    """The head, fitted once more with the marked images as a class of their own.

    An image is like them if they are likelier than all the classes together, and likelier than
    they are for nineteen in twenty of the left-out examples.
    """

    def __init__(self, head: LayeredHead, support: Labelled, marked: np.ndarray) -> None:
        count, label = len(marked), support.labels.max() + 1
        fitted = head.fit(
            support._replace(
                features=np.concatenate([support.features, marked]),
                labels=np.pad(support.labels, (0, count), constant_values=label),
                trusted=np.pad(support.trusted, (0, count), constant_values=True),
                tuned_on=None if support.tuned_on is None else np.pad(support.tuned_on, (0, count)),
            )
        )
        self.posterior = fitted.posterior
        left_out = fitted.leave_one_out().probabilities[np.unique(fitted.originals[:-count]), -1]
        self.least_chance = float(np.clip(anomaly_cutoff(left_out), LEAST_CHANCE, MOST_CHANCE))

    def raised(self, unknown: Array, features: Array, cutoff: float, ops: ModuleType) -> Array:
        """The anomaly score, which for an image like the outsiders is now above the cut-off."""
        scores = answering.cosines_of(self.posterior, features, ops) - self.posterior["offsets"]
        chance = answering.probabilities_from(self.posterior, scores, ops)[:, -1]
        taught = ops.maximum(unknown, cutoff + (1 - cutoff) * chance)
        return ops.where(chance > self.least_chance, taught, unknown)
