"""The ten domains of photographs, and tasks drawn from them. See README.md for their sources."""

import copy
import multiprocessing
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
from mbtool.inference.learned import Learned
from mbtool.inference.patches import all_compared, bank_among
from mbtool.inference.reader import Given, each_image
from mbtool.inference.shelf import Shelf
from mbtool.inference.support import Support, example_of
from threadpoolctl import threadpool_limits

from mbtool.encoders.bank import Bank
from mbtool.images.folders import files_under, subfolders
from mbtool.images.value_ranges import ValueRanges
from mbtool.inference import Model, load
from mbtool.inference.suggestions import suggestions_among
from mbtool.inference.unlabelled import MOST_STUDIED
from mbtool.process import runtime
from mbtool.workspace import Workspace

NAMES = (
    *("seedlings", "steel", "solar_cells", "ultrasound", "brain_mri"),
    *("waste", "butterflies", "aerial", "coins", "batik"),
)
MOST_SHOTS, QUERIES = 15, 10
KINDS, DULL_SHARE = ("even", "uneven", "dull"), 0.85

folder_argument = click.argument("folder", type=click.Path(exists=True, path_type=Path))


class Task(NamedTuple):
    support: np.ndarray  # rows of a domain
    queries: np.ndarray


class Domain:
    """Labelled images, as one model reads them. Its bank is a random few, as a folder's is."""

    def __init__(
        self, model: Model, classes: Sequence[Sequence[Given]], bank: Bank | None = None
    ) -> None:
        self.model, self.ways = model, len(classes)
        self.images = [image for each in classes for image in each]
        batches = model.reader.batches(each_image(self.images), ValueRanges())
        self.read = [each for batch in batches for each in batch]
        self.labels = np.arange(self.ways).repeat([len(each) for each in classes])
        self._take(bank or self.bank_among(np.random.RandomState(0).permutation(len(self.read))))

    def bank_among(self, rows: Sequence[int]) -> Bank | None:
        return bank_among((self.read[row] for row in rows), self.model.reader.patch_width)

    def against(self, bank: Bank | None, rows: Sequence[int]) -> "Domain":
        """A copy in which those rows are compared with another bank."""
        (other := copy.copy(self))._take(bank, rows)
        return other

    def _take(self, bank: Bank | None, rows: Sequence[int] | None = None) -> None:
        rows = range(len(self.read)) if rows is None else rows
        new = dict(zip(rows, all_compared([self.read[row] for row in rows], bank), strict=True))
        self.read = [new.get(row, each) for row, each in enumerate(self.read)]
        self.bank, self.inputs = bank, np.stack([each.inputs for each in self.read])

    @classmethod
    def in_folder(cls, model: Model, folder: Path) -> "Domain":
        return cls(model, [list(files_under(each)) for each in subfolders(folder)])

    def tasks(self, count: int) -> Iterator[Task]:
        """Every class, with 1 to 15 examples of each and 10 queries."""
        for rng in map(np.random.RandomState, range(count)):
            yield self.task(rng.randint(1, MOST_SHOTS + 1, self.ways), rng)

    def task(self, shots: Sequence[int], rng: np.random.RandomState, asked: int = QUERIES) -> Task:
        drawn = [rng.permutation(np.flatnonzero(self.labels == c)) for c in range(self.ways)]
        return Task(
            np.concatenate([rows[asked:][:n] for rows, n in zip(drawn, shots, strict=True)]),
            np.concatenate([rows[:asked] for rows in drawn]),
        )

    def support(
        self,
        rows: Sequence[int],
        labels: np.ndarray | None = None,
        weights: Mapping[int, float] | None = None,
    ) -> Support:
        """An example's path is its row. `weights` are those of evidence, by row."""
        labels, weights = self.labels if labels is None else labels, weights or {}
        reads = ((self.read[row]._replace(path=str(row)), row) for row in rows)
        examples = [example_of(x, f"{labels[row]:03d}", weights.get(row)) for x, row in reads]
        return Support(examples, bank=self.bank)

    def suggested(self, rows: Sequence[int], support: Support, count: int) -> dict[int, float]:
        """The rows that `suggest` picks among these, with their weights as evidence."""
        shelf = Shelf(Workspace.at(None).cache, keeps_codes=False)
        for place, row in enumerate(rows):  # their order stands in for that of their contents
            shelf.add(self.read[row]._replace(path=str(row), content=f"{place:06d}"))
        support = support.learning_from(self.read[row] for row in rows[:MOST_STUDIED])
        picks = suggestions_among(shelf, support, self.model, count)
        return {int(each.path): each.evidence_weight for each in picks}

    def learned(self, rows: Sequence[int], labels: np.ndarray | None = None) -> Learned:
        return Learned(self.model, self.support(rows, labels))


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


def held_out_run(builtin: str, domain: str) -> str:
    """The name under which photos.py trains a built-in run's recipe without that domain."""
    return f"{builtin}-without-{domain}"


def balancing_file(domain: str) -> Path:
    """Where train_balancing.py keeps the network that it trained without that domain."""
    return Workspace.at(None).root / f"balancing-without-{domain}.npz"


def held_out_model(domain: str) -> Model:
    """builtin:photos as it would be, had neither of its networks seen that domain."""
    model = load(held_out_run("photos", domain))
    model.balancing = dict(np.load(balancing_file(domain)))
    return model
