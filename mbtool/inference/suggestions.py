"""Which images of a pool are worth a look: those that teach most, and those that are alike."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mbtool.head.names import NameScores
from mbtool.head.patches import image_scores
from mbtool.head.protocol import Head
from mbtool.heuristics import likeness, rarity
from mbtool.inference.answers import Answers
from mbtool.inference.examples import Examples
from mbtool.inference.pool import Pool
from mbtool.uncertainty.strangers import is_unknown

MOST_COMPARED = 1500  # images, each with every other
AT_ONCE = 1024  # images that are embedded relative to each other
ORDINARY = 200  # images, against which those in groups are told apart
FEWEST_SHOTS = 2  # on average, before the classifier's doubts are a better guide than a spread
STRANGER_EVERY, SHORTLIST = 6, 3  # picks, and doubtful images for each pick
RANDOM_EVERY, FIRST_RANDOM = 4, 12  # labels: the first few are better spent on finding the classes


class Pick(NamedTuple):
    row: int
    is_random: bool = False


class Explorer:
    """Finds images in a pool, with no classifier. Get one from `Model.explore`.

    Each method chooses among the `rows` of the pool that it is given.

    Examples:
        >>> pool = classifier.predictor.embedder.embed(["new_images/"]).pool
        >>> classifier.model.explore(pool).nearest(range(1, 6), pool.take([0]), count=1)
        [1]
    """

    def __init__(self, head: Head, pool: Pool) -> None:
        self.head, self.pool = head, pool

    def worth_labelling(
        self, rows: Sequence[int], examples: Examples, probabilities: np.ndarray | None, count: int
    ) -> list[Pick]:
        """Useful images, mixed with random ones whose labels can back a bound on errors.

        `probabilities` are those of the whole pool, or None while there are not two classes.
        """
        # In the order of their digests, the first are a random sample, and one that is left
        # unlabelled is offered again.
        by_content = {self.pool.contents[row]: row for row in reversed(rows)}
        candidates = [by_content[content] for content in sorted(by_content)]
        labels, first = (
            len(examples.taught),
            max(FIRST_RANDOM, FEWEST_SHOTS * len(examples.classes)),
        )
        turns = range(labels + 1, labels + 1 + min(count, len(candidates)))
        is_random = [turn > first and turn % RANDOM_EVERY == 0 for turn in turns]
        drawn, rest = candidates[: sum(is_random)], candidates[sum(is_random) :]
        if len(rest) > 1:
            of_rest = None if probabilities is None else probabilities[rest]
            rest = self.most_useful(np.array(rest), examples, of_rest, len(turns) - len(drawn))
        sources = iter(rest), iter(drawn)
        return [Pick(next(sources[each]), each) for each in is_random]

    def most_doubtful(
        self, rows: np.ndarray, answers: Answers, cutoff: float, count: int
    ) -> list[int]:
        """The rows that teach most: a few strangers, and varied images of the least margins."""
        oddest = rows[
            np.argsort(-answers.unknown[rows], kind="stable")[: -(-count // STRANGER_EVERY)]
        ]
        strangers = oddest[is_unknown(answers.unknown[oddest], cutoff)]
        rows = rows[~np.isin(rows, strangers)]
        second, first = np.sort(answers.probabilities[rows], axis=1)[:, -2:].T
        rows = rows[np.argsort(first - second, kind="stable")[: SHORTLIST * count]]
        if len(rows) > 1:
            vectors = self.head.embed(self.pool.features[rows])
            rows = rows[likeness.varied_among(vectors, count - len(strangers))]
        return [*strangers.tolist(), *rows.tolist()][:count]

    def nearest(self, rows: Sequence[int], models: Pool, count: int) -> list[int]:
        """The rows whose images are likest to any of the models, the likest first."""
        if not len(rows):
            return []
        # A head embeds images relative to each other, so each lot must be a fair sample.
        shuffled, scores = np.random.RandomState(0).permutation(rows), []
        for lot in np.array_split(shuffled, math.ceil(len(rows) / AT_ONCE)):
            vectors = self.head.embed(np.concatenate([self.pool.features[lot], models.features]))
            scores.append(likeness.likeness_to(*np.split(vectors, [len(lot)])))
        return shuffled[np.argsort(-np.concatenate(scores), kind="stable")[:count]].tolist()

    def described_by(self, rows: Sequence[int], words: NameScores, count: int) -> list[int]:
        """The rows whose images best fit the words, which `Model.words` gives."""
        scores = [words.of(lot.features)[:, 0] for lot in self.pool.lots(AT_ONCE)]
        best = np.argsort(-np.concatenate([*scores, []])[list(rows)], kind="stable")[:count]
        return [rows[place] for place in best]

    def groups(self, rows: Sequence[int]) -> list[list[int]]:
        """The rows in groups of like images: the largest first, each from its most typical on."""
        features = np.concatenate([self.pool.features[list(rows)], self.pool.features[:ORDINARY]])
        groups = likeness.groups_among(self.head.embed(features), len(rows))
        return [[rows[place] for place in each] for each in groups]

    def most_useful(
        self, rows: np.ndarray, examples: Examples, probabilities: np.ndarray | None, count: int
    ) -> list[int]:
        """The most useful of the rows, the best first.

        Some picks teach: each is a doubtful image that brings many doubtful images nearer to a
        labelled one. The others seek: each is likely to be rare, and is unlike the labelled images.
        The more one class fills the folder, the more picks seek.
        """
        if len(rows) < 2:
            return list(rows.tolist())
        doubts, rng = np.ones(len(rows), np.float32), np.random.RandomState(0)
        if probabilities is not None and len(examples.taught) >= FEWEST_SHOTS * len(
            examples.classes
        ):
            second, first = np.sort(probabilities, axis=1)[:, -2:].T
            doubts = (1.001 - (first - second)).astype(np.float32)
        seeks, by_patches = (
            rarity.seeking_turns(count, examples.numbers, probabilities),
            np.zeros(len(rows)),
        )
        if self.pool.unusual is not None:
            by_patches = image_scores(self.pool.unusual[rows], np)

        # If there are very many, compare only a sample, in which the doubtful or rare are likelier.
        unlike = None if probabilities is None else rarity.doubt_of_the_commonest(probabilities)
        rareness = rarity.acquisition_scores([by_patches], unlike)
        interest = doubts / doubts.mean() + seeks.mean() * rareness / rareness.mean()
        kept = np.argsort(rng.exponential(size=len(rows)) / interest)[:MOST_COMPARED]
        features, doubts = self.pool.features[rows[kept]], doubts[kept]
        if seeks.any() or not examples.taught:
            scores = [rarity.distance_scores(self.head.blocks(features))]
            scores += [by_patches[kept]] * bool(by_patches.any())
            rareness = rarity.acquisition_scores(scores, None if unlike is None else unlike[kept])

        marked = rng.permutation([*examples.taught, *examples.outsiders])[:MOST_COMPARED]
        if len(marked):
            features = np.concatenate([features, examples.pool.features[marked]])
        vectors = likeness.main_components(self.head.embed(features))
        alike, to_marked = np.split(
            np.clip(vectors[: len(kept)] @ vectors.T, 0, 1) ** 2, [len(kept)], 1
        )
        covered, picks = to_marked.max(axis=1, initial=0), list[int]()
        for is_seeking in seeks[: len(kept)]:
            if is_seeking:
                gains = rareness * (1 - covered)
            else:
                gains = doubts * (doubts @ np.maximum(alike - covered[:, None], 0))
            gains[picks] = -1
            picks.append(int(gains.argmax()))
            covered = np.maximum(covered, alike[:, picks[-1]])
        if not examples.taught:  # whoever stops after a few should have seen the odd ones too
            spread = slice(1, rarity.FIRST_SPREAD)
            picks[spread] = sorted(picks[spread], key=lambda place: -rareness[place])
        return list(rows[kept[picks]].tolist())
