"""Embedded images, in columns."""

import math
import os
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from mbtool.images.reference import ImageRef

Rows = Sequence[int] | np.ndarray


@dataclass(frozen=True, eq=False)
class Pool:
    """Images as one `Embedder` sees them. It never changes. Get one from `Embedder.embed`.

    Attributes:
        images: A reference to each image.
        contents: A digest of each one's pixels.
        features: The head's inputs, with a row for each image. They may lie on the disk.
        unusual: Each patch's anomaly score, as [images, patches], or None if they are not known.
        codes: Each image's packed patches, or None where they are not known.
        bank: The identity of the bank of patches that the features rest on, if any.
        tiled: If each row is its image's most unusual tile, the map of each whole image.

    Examples:
        >>> pool, skipped = classifier.predictor.embedder.embed(["new_images/"])
        >>> len(pool), pool.take([0]).images[0].path
        (6, 'new_images/arc/020.png')
    """

    images: Sequence[ImageRef] = ()
    contents: Sequence[str] = ()
    features: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.float32))
    unusual: np.ndarray | None = None
    codes: Sequence[np.ndarray | None] = ()
    bank: str = ""
    tiled: Sequence[np.ndarray] = ()

    def __len__(self) -> int:
        return len(self.images)

    def take(self, rows: Rows | slice) -> "Pool":
        """The pool of those rows. A slice copies no features."""
        places = range(len(self))[rows] if isinstance(rows, slice) else rows
        index = rows if isinstance(rows, slice) else np.asarray(rows, int)
        return Pool(
            [self.images[row] for row in places],
            [self.contents[row] for row in places],
            self.features[index],
            None if self.unusual is None else self.unusual[index],
            [self.codes[row] for row in places],
            self.bank,
            self.tiled and [self.tiled[row] for row in places],
        )

    def maps(self) -> Sequence[np.ndarray] | None:
        """Each image's `unusual` as [rows, columns], or None if that is not known."""
        if self.tiled or self.unusual is None:
            return self.tiled or None
        side = math.isqrt(self.unusual.shape[1])
        return list(self.unusual.astype(np.float32).reshape(-1, side, side))

    def lots(self, size: int) -> Iterator["Pool"]:
        return (self.take(slice(start, start + size)) for start in range(0, len(self), size))

    @staticmethod
    def joined(*pools: "Pool") -> "Pool":
        """One pool of all the rows of several that one embedder made."""
        if len(parts := [each for each in pools if each]) < 2:
            return parts[0] if parts else Pool()
        (bank,) = {each.bank for each in parts}
        unusual = [each.unusual for each in parts if each.unusual is not None]
        return Pool(
            [image for each in parts for image in each.images],
            [content for each in parts for content in each.contents],
            np.concatenate([each.features for each in parts]),
            np.concatenate(unusual) if len(unusual) == len(parts) else None,
            [code for each in parts for code in each.codes],
            bank,
            [own for each in parts for own in each.tiled],
        )


class GrowingPool:
    """Collects a large folder on the disk, as it is embedded. One thread may append to it.

    Attributes:
        pool: All that has been appended so far.

    Examples:
        >>> growing = GrowingPool(classifier.model.workspace.cache)
        >>> growing.append(classifier.predictor.embedder.embed(["new_images/"]).pool)
        >>> len(growing.pool)
        6
    """

    def __init__(self, folder: Path, keeps_codes: bool = True) -> None:
        """The files go into `folder`, since the system's temporary one may be in memory."""
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
        place = folder if os.access(folder, os.W_OK) else None
        self._features, self._unusual, self._codes = (_Column(place) for _ in range(3))
        self._keeps_codes, self.pool = keeps_codes, Pool()

    def append(self, new: Pool) -> None:
        if not new:
            return
        images, has_codes = [*self.pool.images, *new.images], new.codes[0] is not None
        codes: Sequence[np.ndarray | None] = [None] * len(images)
        if self._keeps_codes and has_codes:
            codes = self._codes.extended(np.array(new.codes))  # type: ignore[assignment]
        self.pool = Pool(
            images,
            [*self.pool.contents, *new.contents],
            self._features.extended(new.features),
            None if new.unusual is None else self._unusual.extended(new.unusual),
            codes,
            new.bank,
        )


class _Column:
    """Rows in a file with no name. They are written plainly, so a full disk is a plain error."""

    def __init__(self, folder: Path | None) -> None:
        self._file, self._count = tempfile.TemporaryFile(dir=folder), 0  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def extended(self, rows: np.ndarray) -> np.ndarray:
        """Append the rows, and map all that there are."""
        self._file.seek(0, os.SEEK_END)
        self._file.write(np.ascontiguousarray(rows).data)
        self._file.flush()
        self._count += len(rows)
        shape = self._count, *rows.shape[1:]
        return np.asarray(np.memmap(self._file, rows.dtype, "r", shape=shape))
