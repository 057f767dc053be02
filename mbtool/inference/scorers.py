"""How a detector scores an image, and its own examples with each one's scene left out."""

from collections.abc import Sequence
from types import ModuleType
from typing import NamedTuple

import numpy as np

from mbtool.encoders.bank import Bank
from mbtool.episode import Array
from mbtool.head import anomaly, answering, patches
from mbtool.head.experts import as_blocks
from mbtool.head.residuals import log_residuals
from mbtool.heuristics.good_examples import TWIN_SHARE, OrdinaryScores, scenes_of, typical_distance
from mbtool.inference.pool import Pool
from mbtool.process import runtime
from mbtool.process.threads import in_threads

MOST_IN_BANK = 128  # examples or tiles: each costs every query a three-hundredth of the encoder
MOST_JUDGED, MOST_PARTS_JUDGED = 300, 1000  # images, and their tiles
FEWEST_UNLABELLED, MOST_UNLABELLED = 20, 140
# An unlabelled image joins the bank unless it is among this share of them, or of good images.
ODDEST_UNLABELLED, ODDEST_GOOD = 0.1, 0.01
STORED_TWIN_SHARE = 0.4  # for a detector that was saved with no scores of its examples
HIGHEST_SCORE = 0.999  # since 1 is kept for what is surely of no class


class Reference(NamedTuple):
    """All that a detector has made of its examples' patches. A saved one keeps it."""

    codes: np.ndarray
    has_unlabelled: bool
    left_out: np.ndarray  # [images]: NaN for one that could not be judged. Empty if it is unknown.
    scenes: np.ndarray  # [images]: the first image of each one's scene
    typical: float  # the distance between two examples


class ByPatches:
    """Scores an image by its most unusual patches, against a bank of the examples."""

    usual_spread: float | None = 0.17  # of good images' scores, in log odds

    def __init__(
        self, pool: Pool, owners: np.ndarray, width: int, unlabelled: Pool, kept: Reference | None
    ) -> None:
        """`owners` numbers the image that each row of the pool is, or is a tile of."""
        if not (kept and len(kept.left_out)):
            kept = _Comparison(pool, owners, width, kept).reference(unlabelled)
        self.reference, self.left_out, self.scenes = kept, kept.left_out, kept.scenes
        self.bank = Bank(kept.codes, width, "mostly good" if kept.has_unlabelled else "good")

    @staticmethod
    def scores(_features: Array | None, unusual: Array, ops: ModuleType) -> Array:
        unusual = np.float32(unusual) if ops is np else unusual  # a pool keeps them in 16 bits
        return ops.clip(patches.image_scores(unusual, ops), 0, HIGHEST_SCORE)


class ByResiduals:
    """For an encoder that gives no patches: how much of an image the examples cannot explain."""

    usual_spread: float | None = None
    reference: Reference | None = None

    def __init__(self, features: np.ndarray, width: int) -> None:
        self.width, anchors = width, np.arange(min(len(features), anomaly.MOST_ANCHORS))
        self.projection, of_anchors = anomaly.projection_for(features, anchors, width)
        self.has_blanks = answering.blank(features, np).max()
        self.left_out, self.scenes = self.scores(features, None, np), np.arange(len(features))
        self.left_out[anchors] = anomaly.squashed(of_anchors, np) if len(features) > 2 else np.nan

    def scores(self, features: Array, _unusual: Array | None, ops: ModuleType) -> Array:
        blocks = as_blocks(features, self.width, ops)
        squashed = anomaly.squashed(log_residuals(self.projection, blocks, ops), ops)
        return ops.maximum(squashed, answering.blank(blocks[0], ops) - self.has_blanks)


def one_for_each_scene(left_out: np.ndarray, scenes: np.ndarray) -> np.ndarray:
    """The images that stand for their scenes."""
    return np.flatnonzero((scenes == np.arange(len(scenes))) & ~np.isnan(left_out))


class _Comparison:
    """The examples' patches, each held against the bank."""

    def __init__(self, pool: Pool, owners: np.ndarray, width: int, kept: Reference | None) -> None:
        self.width, self.count, self.is_fixed = width, int(owners.max()) + 1, bool(kept)
        coded = np.flatnonzero([code is not None for code in pool.codes])
        in_bank = coded[: len(kept.codes)] if kept else _most_varied(pool, coded)
        firsts = list(dict.fromkeys(owners[[*in_bank, *coded]].tolist()))[:MOST_JUDGED]
        sizes = np.cumsum(np.bincount(owners)[firsts])
        firsts = firsts[: max(int(np.sum(sizes <= MOST_PARTS_JUDGED)), 2)]
        rows = coded[np.isin(owners[coded], firsts)]
        self.codes, self.owners = np.array([pool.codes[x] for x in rows]), owners[rows]
        self.bank = Bank(np.array([pool.codes[x] for x in in_bank]), width, "good")
        self.bank_owners, self.by_image = owners[in_bank], self._against(self.bank, self.codes)

        apart = self._between_owners(self.by_image.mean(axis=1))
        pairs = apart[np.isfinite(apart) & (np.eye(self.count) == 0)]
        self.typical = typical_distance(pairs)
        self.near = (STORED_TWIN_SHARE if kept else TWIN_SHARE) * self.typical
        self.is_twin = (apart < self.near) | np.eye(self.count, dtype=bool)
        order = np.array([*firsts, *sorted({*range(self.count)} - {*firsts})])  # the bank's first
        self.scenes = order[scenes_of(self.is_twin[np.ix_(order, order)])][np.argsort(order)]

    def reference(self, unlabelled: Pool) -> Reference:
        is_alike = self.is_twin | (self.scenes[:, None] == self.scenes)
        is_other = ~is_alike[np.ix_(self.owners, self.bank_owners)]
        if not is_other.any():  # one scene's frames flag too much, which is safer than nothing
            is_other = self.owners[:, None] != self.bank_owners
        left_out = self._left_out(self.by_image, is_other)
        if self.is_fixed:
            return Reference(self.bank.codes, False, left_out, self.scenes, self.typical)

        # Even a suspect stays in the bank: it may be the only example of a kind of good part, and
        # one bad image among the three likest hides little.
        judged = one_for_each_scene(left_out, self.scenes)
        ordinary = OrdinaryScores.of(left_out[judged], ByPatches.usual_spread)
        codes, by_image = self.bank.codes, self.by_image
        more = self._good_among(unlabelled, self.bank, ordinary)
        if len(more):
            to_more = self._against(Bank(more, self.width), self.codes)
            codes, by_image = np.concatenate([codes, more]), np.concatenate([by_image, to_more], 2)
            is_other = np.hstack([is_other, to_more.mean(axis=1) >= self.near])
        left_out = self._left_out(by_image, is_other, skipped=int(len(more) > 0))
        return Reference(codes, len(more) > 0, left_out, self.scenes, self.typical)

    def _good_among(self, unlabelled: Pool, bank: Bank, ordinary: OrdinaryScores) -> np.ndarray:
        """The codes of the unlabelled images that may well be good, if there are enough."""
        codes = np.array([x for x in unlabelled.codes if x is not None][:MOST_UNLABELLED])
        if len(codes) < FEWEST_UNLABELLED or not ordinary.freedom:
            return codes[:0]
        scores = ByPatches.scores(None, patches.patch_scores(self._against(bank, codes), np), np)
        most = min(np.quantile(scores, 1 - ODDEST_UNLABELLED), ordinary.on_curve(ODDEST_GOOD))
        return codes[scores <= most] if np.sum(scores <= most) >= FEWEST_UNLABELLED else codes[:0]

    def _left_out(self, by_image: np.ndarray, is_other: np.ndarray, skipped: int = 0) -> np.ndarray:
        """[images]: the score of each one's worst part."""
        left_out = np.full(self.count, np.nan, np.float32)
        for owner, distances, others in zip(self.owners, by_image, is_other, strict=True):
            if others.sum() > skipped:
                unusual = patches.patch_scores(distances[None][..., others], np, skipped)
                left_out[owner] = np.fmax(left_out[owner], ByPatches.scores(None, unusual, np)[0])
        return left_out

    def _between_owners(self, apart: np.ndarray) -> np.ndarray:
        """From [parts, bank] to [images, images]. It is infinite between two outside the bank."""
        between = np.full((self.count, self.count), np.inf)
        sizes = np.bincount(self.owners, minlength=self.count)
        for other in np.unique(self.bank_owners):
            nearest = apart[:, self.bank_owners == other].min(axis=1)
            totals = np.bincount(self.owners, nearest, self.count)
            between[sizes > 0, other] = totals[sizes > 0] / sizes[sizes > 0]
        return np.minimum(between, between.T)

    @staticmethod
    def _against(bank: Bank, codes: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        return np.stack(list(in_threads(bank.distances_by_image, list(codes), runtime.cores())))


def _most_varied(pool: Pool, rows: np.ndarray) -> np.ndarray:
    """The rows for the bank. If there are too many, each next is the farthest from those before."""
    if len(rows) <= MOST_IN_BANK:
        return rows
    vectors = pool.features[rows]
    lengths, away, picks = np.sum(vectors * vectors, axis=1), np.full(len(rows), np.inf), [0]
    while len(picks) < MOST_IN_BANK:
        away = np.minimum(away, lengths + lengths[picks[-1]] - 2 * vectors @ vectors[picks[-1]])
        away[picks] = -np.inf
        picks.append(int(away.argmax()))
    return rows[picks]
