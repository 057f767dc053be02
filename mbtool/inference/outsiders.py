"""What "none of these" teaches: an image that is like those so marked is unknown too."""

from types import ModuleType

import numpy as np

from mbtool.episode import Array
from mbtool.head import answering
from mbtool.inference.heads.protocol import Head, Known
from mbtool.uncertainty.strangers import strange_from

LEAST_CHANCE, MOST_CHANCE = 0.5, 0.95  # of being an outsider, from which an image counts as one


class Outsiders:
    """The head, adapted once more with the marked images as a class of their own.

    An image is like them if they are likelier than all the classes together, and likelier than
    they are for nineteen in twenty of the left-out examples.
    """

    def __init__(self, head: Head, known: Known, inputs: np.ndarray) -> None:
        count, label = len(inputs), known.labels.max() + 1
        adapted = head.adapt(
            known._replace(
                inputs=np.concatenate([known.inputs, inputs]),
                labels=np.pad(known.labels, (0, count), constant_values=label),
                trusted=np.pad(known.trusted, (0, count), constant_values=True),
            )
        )
        self.posterior = adapted.posterior
        left_out = adapted.leave_one_out().probabilities[np.unique(adapted.originals[:-count]), -1]
        self.least_chance = float(np.clip(strange_from(left_out), LEAST_CHANCE, MOST_CHANCE))

    def raised(self, unknown: Array, inputs: Array, level: float, ops: ModuleType) -> Array:
        """`unknown`, which for an image like the outsiders is now above `level`."""
        scores = answering.cosines_of(self.posterior, inputs, ops) - self.posterior["offsets"]
        chance = answering.probabilities_from(self.posterior, scores, ops)[:, -1]
        taught = ops.maximum(unknown, level + (1 - level) * chance)
        return ops.where(chance > self.least_chance, taught, unknown)
