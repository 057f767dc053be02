"""The ten domains of photographs, and tasks drawn from them. See README.md for their sources."""

import copy
import multiprocessing
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
from threadpoolctl import threadpool_limits

from mbtool.encoders.bank import BANK_IMAGES, Bank
from mbtool.encoders.cache import Cache
from mbtool.head.layered import LayeredHead
from mbtool.images.folders import files_under, subfolders
from mbtool.images.queries import Given
from mbtool.inference import (
    Answers,
    Examples,
    ImageRef,
    Label,
    Model,
    Options,
    Predictor,
    TrainingSet,
    load,
)
from mbtool.inference.training_set import MOST_UNLABELLED
from mbtool.process import runtime

NAMES = (
    *("seedlings", "steel", "solar_cells", "ultrasound", "brain_mri"),
    *("waste", "butterflies", "aerial", "coins", "batik"),
)
MOST_SHOTS, QUERIES = 15, 10
KINDS, DULL_SHARE = ("even", "uneven", "dull"), 0.85
HELD_OUT = Path(__file__).with_name("held_out")
MOST_SEEDS = 1_000_000  # of any one measurement. Lower it for a quick try.

folder_argument = click.argument("folder", type=click.Path(exists=True, path_type=Path))


class Task(NamedTuple):
    support: np.ndarray  # rows of a domain
    queries: np.ndarray


def seeds(count: int, first: int = 0) -> range:
    return range(first, first + min(count, MOST_SEEDS))


class Domain:
    """Labelled images, as one model embeds them. Its bank is a random few, as a folder's is.

    An image's path is its row.
    """

    def __init__(
        self, model: Model, classes: Sequence[Sequence[Given]], bank: Bank | None = None
    ) -> None:
        self.model, self.ways = model, len(classes)
        self.images = [image for each in classes for image in each]
        self.labels = np.arange(self.ways).repeat([len(each) for each in classes])
        pool, skipped = model.embedder.embed(self.images)
        assert not skipped, skipped
        self.pool = replace(pool, images=[ImageRef(str(row)) for row in range(len(pool))])
        # Thousands of banks would flood the cache, whose connection cannot cross a fork either.
        if encoding := copy.copy(model.embedder.encoding):
            encoding.cache = Cache(None)
        self.bank = bank or self.bank_among(np.random.RandomState(0).permutation(len(pool)))
        self.embedder = replace(model.embedder, encoding=encoding, bank=self.bank)
        self.pool = self.embedder.adopt(self.pool)

    def bank_among(self, rows: Sequence[int]) -> Bank | None:
        """A bank of the first distinct images, or None if the encoder gives no patches."""
        if not (width := self.model.embedder.patch_width):
            return None
        codes = {self.pool.contents[row]: self.pool.codes[row] for row in rows}
        return Bank(list(codes.values())[:BANK_IMAGES], width, "folder")

    def against(self, bank: Bank | None, rows: Sequence[int]) -> "Domain":
        """A copy with another bank. To save time, all but those rows have NaN as features."""
        if not bank:
            return self
        other, rows = copy.copy(self), list(rows)
        other.bank, other.embedder = bank, replace(self.embedder, bank=bank)
        part = other.embedder.adopt(self.pool.take(rows))
        features, unusual = (
            np.full_like(x, np.nan) for x in (self.pool.features, self.pool.unusual)
        )
        features[rows], unusual[rows] = part.features, part.unusual
        other.pool = replace(self.pool, features=features, unusual=unusual, bank=part.bank)
        return other

    def under(self, model: Model) -> "Domain":
        """A copy for another head on the same encoder."""
        other = copy.copy(self)
        other.model = model
        return other

    @classmethod
    def in_folder(cls, model: Model, folder: Path) -> "Domain":
        return cls(model, [list(files_under(each)) for each in subfolders(folder)])

    def tasks(self, count: int) -> Iterator[Task]:
        """Every class, with 1 to 15 examples of each and 10 queries."""
        for rng in map(np.random.RandomState, seeds(count)):
            yield self.task(rng.randint(1, MOST_SHOTS + 1, self.ways), rng)

    def task(self, shots: Sequence[int], rng: np.random.RandomState, asked: int = QUERIES) -> Task:
        drawn = [rng.permutation(np.flatnonzero(self.labels == c)) for c in range(self.ways)]
        return Task(
            np.concatenate([rows[asked:][:n] for rows, n in zip(drawn, shots, strict=True)]),
            np.concatenate([rows[:asked] for rows in drawn]),
        )

    def training(
        self,
        rows: Sequence[int],
        labels: np.ndarray | None = None,
        weights: Mapping[int, float | None] | None = None,
        outsiders: Sequence[int] = (),
        unlabelled: Sequence[int] = (),
    ) -> TrainingSet:
        """`weights` are those of evidence, by row. `outsiders` are marked as of no class."""
        labels, weights = self.labels if labels is None else labels, weights or {}
        names = [f"{labels[row]:03d}" for row in rows] + [""] * len(outsiders)
        pool = self.pool.take(rows := [*rows, *outsiders])
        marks = list(map(Label.weighing, pool.images, names, map(weights.get, rows)))
        return TrainingSet(self.embedder, Examples(pool, marks), self.pool.take(unlabelled))

    def fitted(
        self, rows: Sequence[int], labels: np.ndarray | None = None, **more: Any
    ) -> Predictor:
        """The arguments are those of `training`."""
        return self.model.fit(self.training(rows, labels, **more), Options())

    def answers(self, predictor: Predictor, rows: Sequence[int]) -> Answers:
        return predictor.answer(self.pool.take(rows))

    def suggested(
        self, rows: Sequence[int], labelled: Mapping[int, float | None], count: int
    ) -> dict[int, float]:
        """The rows that `suggest` picks among these, with their weights as evidence."""
        training = self.training(
            list(labelled), weights=labelled, unlabelled=rows[:MOST_UNLABELLED]
        )
        pool, probabilities = self.pool.take(rows), None
        if len(rows) and len(training.examples.classes) > 1:
            probabilities = self.model.fit(training, Options()).answer(pool).probabilities
        # Their order stands in for that of their digests, and a repeated row counts each time.
        pool = replace(pool, contents=[f"{place:06d}" for place in range(len(rows))])
        explorer, places = self.model.explore(pool), range(len(rows))
        picks = explorer.worth_labelling(places, training.examples, probabilities, count)
        return {int(rows[each.row]): float(each.is_random) for each in picks}


def shares_of(
    kind: str, ways: int, rng: np.random.Generator, top: float = DULL_SHARE
) -> np.ndarray:
    """The classes' shares in a folder of that kind."""
    if kind == "dull":
        return np.where(np.arange(ways) == rng.integers(ways), top, (1 - top) / (ways - 1))
    return rng.dirichlet(np.ones(ways)) if kind == "uneven" else np.full(ways, 1 / ways)


def in_parallel(function: Callable[[str], Any], names: Iterable[str]) -> list[Any]:
    """A process for each core, since these matrices are too small for threads to help."""
    with threadpool_limits(1), multiprocessing.get_context("fork").Pool(runtime.cores()) as pool:
        return pool.map(function, names, chunksize=1)


def head_file(domain: str) -> Path:
    """Where photos.py keeps the head of builtin:photos that it trained without that domain."""
    return HELD_OUT / f"head-without-{domain}.npz"


def balancing_file(domain: str) -> Path:
    """Where train_balancing.py keeps the network that it trained without that domain."""
    return HELD_OUT / f"balancing-without-{domain}.npz"


def with_head_weights(model: Model, weights: Mapping[str, np.ndarray]) -> Model:
    other = copy.copy(model)
    other.head = LayeredHead(model.head.prior._replace(weights=dict(weights)))
    return other


def held_out_model(domain: str) -> Model:
    """builtin:photos as it would be, had neither of its networks seen that domain."""
    with np.load(head_file(domain)) as head, np.load(balancing_file(domain)) as balancing:
        model = with_head_weights(load("builtin:photos"), head)
        model.balancing = dict(balancing)
    return model
