"""Which images are most worth labelling next."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mbtool.inference.answers import Suggestion
from mbtool.inference.heads.protocol import Head
from mbtool.inference.learned import Learned
from mbtool.inference.likeness import AT_ONCE, main_components, nearest
from mbtool.inference.loaded_run import LoadedRun
from mbtool.inference.reader import Read
from mbtool.inference.shelf import Shelf
from mbtool.inference.support import Support
from mbtool.uncertainty import rarity
from mbtool.uncertainty.decisions import Limits

MOST_SUGGESTED = 1000
MOST_COMPARED = 1500  # images, each with every other
FEWEST_SHOTS = 2  # on average, before the classifier's doubts are a better guide than a spread
RANDOM_EVERY, FIRST_RANDOM = 4, 12  # labels: the first few are better spent on finding the classes


class Pick(NamedTuple):
    place: int  # on the shelf
    is_random: bool


def suggestions_among(
    shelf: Shelf, support: Support, model: LoadedRun, count: int, like: Sequence[Read] = ()
) -> list[Suggestion]:
    """Suggest which of the shelf's images to label: the most useful, or those most `like` some."""
    places, probabilities = sorted(range(len(shelf)), key=lambda x: shelf.reads[x].content), None
    decisions: list[str | None] = [None] * len(shelf)
    if places and len(support.classes) > 1:
        learned, starts = Learned(model, support), range(0, len(shelf), AT_ONCE)
        lots = (shelf.inputs_between(start, start + AT_ONCE) for start in starts)
        probabilities, _, unknown = map(
            np.concatenate, zip(*map(learned.answer, lots), strict=True)
        )
        decisions = learned.rule(Limits()).decisions(probabilities, unknown).tolist()
    if like:
        found = nearest(model.head, shelf, places, [each.inputs for each in like], count)
        picks = [Pick(place, False) for place in found]
    else:
        in_order = None if probabilities is None else probabilities[places]
        picks = picks_among(model.head, shelf, places, support, in_order, count)
    return [
        Suggestion(
            shelf.reads[place].path,
            None if probabilities is None else support.classes[probabilities[place].argmax()],
            float(is_random),
            decisions[place],
        )
        for place, is_random in picks
    ]


def picks_among(
    head: Head,
    shelf: Shelf,
    candidates: Sequence[int],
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
    useful = iter(_most_useful(head, shelf, candidates[drawn:], support, rest, len(turns) - drawn))
    in_order = iter(candidates[:drawn])
    return [Pick(next(in_order if each else useful), each) for each in is_random]


def _most_useful(
    head: Head,
    shelf: Shelf,
    candidates: Sequence[int],
    support: Support,
    probabilities: np.ndarray | None,
    count: int,
) -> list[int]:
    """The most useful of the candidates, the best first.

    Some picks teach: each is a doubtful image that brings many doubtful images nearer to a labelled
    one. The others seek: each is likely to be rare, and is unlike the labelled images. The more one
    class fills the folder, the more picks seek.
    """
    if len(candidates) < 2:
        return list(candidates)
    doubts, rng = np.ones(len(candidates), np.float32), np.random.RandomState(0)
    if probabilities is not None and len(support.examples) >= FEWEST_SHOTS * len(support.classes):
        second, first = np.sort(probabilities, axis=1)[:, -2:].T
        doubts = (1.001 - (first - second)).astype(np.float32)
    places, seeks = (
        np.array(candidates),
        rarity.seeking_turns(count, support.labels, probabilities),
    )
    oddness = np.array(shelf.oddness)[places]
    # If there are very many, compare only a sample, in which the doubtful or rare are likelier.
    unlike = None if probabilities is None else rarity.doubt_of_the_commonest(probabilities)
    promise = rarity.promise_of([oddness], unlike)
    interest = doubts / doubts.mean() + seeks.mean() * promise / promise.mean()
    pool = np.argsort(rng.exponential(size=len(doubts)) / interest)[:MOST_COMPARED]
    marked = [each.inputs for each in (*support.examples, *support.outsiders)]
    marked = [marked[n] for n in rng.permutation(len(marked))[:MOST_COMPARED]]
    inputs = np.vstack([shelf.inputs_at(places[pool]), *(each[None] for each in marked)])
    vectors, doubts = main_components(head.embed(inputs)), doubts[pool]
    likeness = np.clip(vectors[: len(pool)] @ vectors.T, 0, 1) ** 2
    covered, likeness = likeness[:, len(pool) :].max(axis=1, initial=0), likeness[:, : len(pool)]
    if seeks.any() or not support.examples:
        remoteness = rarity.remoteness(head.blocks(inputs[: len(pool)]))
        signs = [remoteness, *[oddness[pool]] * bool(oddness.any())]
        promise = rarity.promise_of(signs, None if unlike is None else unlike[pool])
    picks: list[int] = []
    for is_seeking in seeks[: len(pool)]:
        if is_seeking:
            gains = promise * (1 - covered)
        else:
            gains = doubts * (doubts @ np.maximum(likeness - covered[:, None], 0))
        gains[picks] = -1
        picks.append(int(gains.argmax()))
        covered = np.maximum(covered, likeness[:, picks[-1]])
    if not support.examples:  # whoever stops after a few should have seen the odd ones too
        spread = slice(1, rarity.FIRST_SPREAD)
        picks[spread] = sorted(picks[spread], key=lambda row: -promise[row])
    return places[pool[picks]].tolist()
