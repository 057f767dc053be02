"""Heads for a single class. Every image gets that class, and `unknown` says how unlike it is."""

from collections.abc import Iterator, Sequence
from types import ModuleType

import numpy as np

from mbtool.encoders.bank import Bank
from mbtool.episode import Array
from mbtool.head import answering, patches, strangeness
from mbtool.head.experts import as_blocks
from mbtool.inference.heads.protocol import Answers
from mbtool.process import runtime
from mbtool.process.threads import in_threads
from mbtool.uncertainty.residuals import log_residuals

MOST_IN_BANK, MOST_LEFT_OUT = 24, 200  # examples: more cost time, and tell little more
TWIN_SHARE = 0.4  # of the usual distance between two examples: nearer ones show the same scene
MOST_UNKNOWN = 0.999  # since 1 is kept for what is surely of no class


class OneClass:
    def __init__(self, left_out: np.ndarray) -> None:
        """`left_out` is each example's `unknown` without its own help, or NaN."""
        self.left_out, self.originals = left_out, np.arange(len(left_out))
        self.posterior: dict[str, np.ndarray] = {}

    def unknown(self, inputs: Array, ops: ModuleType) -> Array:
        raise NotImplementedError

    def answer(self, inputs: np.ndarray) -> Answers:
        return Answers(np.ones((len(inputs), 1), np.float32), self.unknown(inputs, np))

    def leave_one_out(self) -> Answers:
        return Answers(np.ones((len(self.left_out), 1), np.float32), self.left_out)

    def thinned(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return iter(())

    def second_opinion(self, inputs: np.ndarray, guesses: np.ndarray, degree: int = 1) -> None:
        return None


class ByPatches(OneClass):
    """Its inputs are [images, patches]: how unusual each patch is, by its `bank` of examples."""

    def __init__(self, codes: Sequence[np.ndarray | None], width: int) -> None:
        """`codes` has each example's patches, or None where a saved classifier dropped them."""
        kept = [(row, code) for row, code in enumerate(codes) if code is not None]
        rows, used = zip(*kept[:MOST_LEFT_OUT], strict=True)
        self.bank = Bank(used[:MOST_IN_BANK], width, is_good=True)
        left_out = np.full(len(codes), np.nan, np.float32)
        by_image = in_threads(self.bank.distances_by_image, used, runtime.cores())
        apart = np.mean(by_image, axis=1)
        is_other = np.eye(len(used), len(self.bank.codes)) == 0
        if is_other.any():
            is_other &= apart >= TWIN_SHARE * np.median(apart[is_other])
        for row, distances, others in zip(rows, by_image, is_other, strict=True):
            if others.any():
                unusual = patches.unusualness(distances[None][..., others], np)
                left_out[row] = self.unknown(unusual, np)[0]
        super().__init__(left_out)

    def unknown(self, inputs: Array, ops: ModuleType) -> Array:
        return ops.clip(patches.oddness(inputs, ops), 0, MOST_UNKNOWN)


class ByResiduals(OneClass):
    """For an encoder that gives no patches: how much of an image the examples cannot explain."""

    def __init__(self, features: np.ndarray, width: int) -> None:
        self.width, anchors = width, np.arange(min(len(features), strangeness.MOST_ANCHORS))
        self.projection, of_anchors = strangeness.projection_for(features, anchors, width, np)
        self.has_blanks = answering.blank(features, np).max()
        left_out = self.unknown(features, np)
        left_out[anchors] = strangeness.squashed(of_anchors, np) if len(features) > 2 else np.nan
        super().__init__(left_out)

    def unknown(self, inputs: Array, ops: ModuleType) -> Array:
        blocks = as_blocks(inputs, self.width, ops)
        squashed = strangeness.squashed(log_residuals(self.projection, blocks, ops), ops)
        return ops.maximum(squashed, answering.blank(blocks[0], ops) - self.has_blanks)
