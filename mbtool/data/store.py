"""The image store: each image once, grouped by class, read by index.

It holds vectors too, as [1, 1, width]: features, and regression points (x..., y), whose
tasks take the place of classes.
"""

import hashlib
import itertools
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import h5py
import numpy as np

from mbtool.episode import HasKind, Kind, Scales
from mbtool.images.drawings import Background, background_of
from mbtool.io.files import damaged, digest, open_hdf5, read_hdf5, scratch_beside, write_hdf5

SPLITS = ("train", "val", "test")
ROWS_AT_ONCE = 512
INDEX_BYTES = 64  # that HDF5 adds to a row, at most
REMEDY = "Run `mbtool prepare` for it again, with --force."

SplitRule = Callable[[list[str]], dict[str, str]]  # class names to their splits


@dataclass(frozen=True)
class StoredClass:
    name: str
    split: str
    start: int  # its images are the rows from here on
    count: int
    domain: str = ""  # in a data set made of several, the one that it came from


@dataclass(frozen=True)
class StoreSummary(HasKind):
    fingerprint: str
    size: int
    channels: int
    background: Background
    images: int
    classes: dict[str, int]  # per split
    kind: Kind
    scales: Scales | None


class Store:
    def __init__(self, path: Path, has_domains: bool = False) -> None:
        """Open a store. With `has_domains`, its classes are named DOMAIN/CLASS."""
        self.path = path
        with read_hdf5(path, REMEDY) as file:
            table = file["classes"]
            names, splits = table["name"].asstr()[:], table["split"].asstr()[:]
            counts = table["count"][:].tolist()
        self.classes = _lay_out(names, splits, counts)
        if has_domains:
            self.classes = [replace(c, domain=c.name.partition("/")[0]) for c in self.classes]
        self._first_rows = {s: np.array([c.start for c in self.classes_in(s)]) for s in SPLITS}
        self._inputs = open_hdf5(path)["inputs"]

    def classes_in(self, split: str) -> list[StoredClass]:
        return [stored for stored in self.classes if stored.split == split]

    def class_numbers(self, rows: np.ndarray, split: str) -> np.ndarray:
        """The place of each row's class in `classes_in(split)`."""
        return np.searchsorted(self._first_rows[split], rows, side="right") - 1

    def read(self, indices: np.ndarray) -> np.ndarray:
        """[len(indices), size, size, channels]: bytes for images, and otherwise floats."""
        first, last = indices.min(), indices.max()
        try:
            if last - first < 4 * len(indices):  # one read is then quicker than many
                return self._inputs[first : last + 1][indices - first]
            return np.stack([self._inputs[index] for index in indices.tolist()])
        except OSError as error:
            raise damaged(self.path, error, REMEDY) from error


def write_store(
    path: Path, images: Iterable[tuple[str, np.ndarray]], split_rule: SplitRule, source: HasKind
) -> StoreSummary:
    """Store (class name, pixels) pairs, at least one, without holding them in memory.

    Rows are sorted by class and content, so the order in which a source yields them leaves no
    trace.
    """
    with scratch_beside(path) as spool_path, spool_path.open("w+b") as spool:
        keys = []
        for name, pixels in images:
            spool.write(pixels.tobytes())
            keys.append((name, hashlib.sha256(pixels.tobytes()).hexdigest()[:16]))

        def read(rows: list[int]) -> np.ndarray:
            """Read spooled rows, with no memory map: its pages would count as this process's."""
            arrived = np.empty((len(rows), *pixels.shape), pixels.dtype)
            for row, place in zip(rows, arrived, strict=True):
                spool.seek(row * pixels.nbytes)
                spool.readinto(place.data.cast("B"))
            return arrived

        order = sorted(range(len(keys)), key=keys.__getitem__)
        counts = Counter(keys[row][0] for row in order)
        split_of = split_rule(list(counts))
        splits = [split_of[name] for name in counts]
        with write_hdf5(path, large_bytes=len(keys) * (pixels.nbytes + INDEX_BYTES)) as file:
            file["classes/name"], file["classes/split"] = list(counts), splits
            file["classes/count"] = list(counts.values())
            _write_rows(file, read, order)
        sample = order[:: max(1, len(order) // 500)]
        is_grey = source.has_images and pixels.shape[-1] == 1
        background = background_of(read(sample)) if is_grey else "mixed"
        training_rows = [row for row in order if split_of[keys[row][0]] == "train"]
        scales = _scales(read(training_rows)) if source.is_regression else None
    return StoreSummary(
        fingerprint=digest(sorted(keys), splits),
        size=pixels.shape[0],
        channels=len(scales.means) - 1 if scales else pixels.shape[-1],
        background=background,
        images=len(keys),
        classes={split: splits.count(split) for split in SPLITS},
        kind=source.kind,
        scales=scales,
    )


def _lay_out(names: Iterable[str], splits: Iterable[str], counts: list[int]) -> list[StoredClass]:
    starts = itertools.accumulate(counts[:-1], initial=0)
    return [StoredClass(*row) for row in zip(names, splits, starts, counts, strict=True)]


def _write_rows(file: h5py.File, read: Callable[[list[int]], np.ndarray], order: list[int]) -> None:
    first = read(order[:1])[0]
    chunk = (min(len(order), max(1, 1024 // first.nbytes)), *first.shape)
    stored = file.create_dataset(
        "inputs", (len(order), *first.shape), first.dtype, chunks=chunk, fletcher32=True
    )
    for start in range(0, len(order), ROWS_AT_ONCE):
        stored[start : start + ROWS_AT_ONCE] = read(order[start : start + ROWS_AT_ONCE])


def _scales(points: np.ndarray) -> Scales:
    columns = points[:, 0, 0].astype(np.float64)
    deviations = np.where(np.ptp(columns, axis=0) > 0, columns.std(axis=0), 1)
    return Scales(tuple(columns.mean(axis=0).tolist()), tuple(deviations.tolist()))
