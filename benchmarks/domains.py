"""The ten domains of photographs, and tasks drawn from them. See README.md for their sources."""

import multiprocessing
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
from threadpoolctl import threadpool_limits

from mbtool import runtime
from mbtool.images.folders import files_under, subfolders
from mbtool.images.value_ranges import ValueRanges
from mbtool.inference import Model, load
from mbtool.inference.learned import Learned
from mbtool.inference.reader import Given, each_image
from mbtool.inference.support import Support, example_of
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
    """Labelled images, as one model reads them."""

    def __init__(self, model: Model, classes: Sequence[Sequence[Given]]) -> None:
        self.model, self.ways = model, len(classes)
        self.images = [image for each in classes for image in each]
        batches = model.reader.batches(each_image(self.images), ValueRanges())
        self.read = [each for batch in batches for each in batch]
        self.inputs = np.stack([each.inputs for each in self.read])
        self.labels = np.arange(self.ways).repeat([len(each) for each in classes])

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
        return Support([example_of(x, f"{labels[row]:03d}", weights.get(row)) for x, row in reads])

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
