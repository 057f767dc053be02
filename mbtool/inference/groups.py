"""Images that show one thing, such as a burst or a patient, as one row of their mean features.

Examples and queries are merged alike. So a left-out example is answered just as a query is, and
what cross-validation says holds for the groups.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from mbtool.errors import UsageError
from mbtool.images.reference import ImageRef
from mbtool.inference.embedder import Embedded
from mbtool.inference.examples import Examples
from mbtool.inference.pool import Pool
from mbtool.io.files import digest
from mbtool.names import some_of


def group_of(image: ImageRef, column: str) -> str:
    """Nothing for an image that stands alone."""
    return next((cell for x, cell in image.columns.items() if x.lower() == column.lower()), "")


def members_of(images: Iterable[ImageRef], column: str) -> list[list[int]]:
    groups = defaultdict[str | int, list[int]](list)
    for row, image in enumerate(images):
        groups[group_of(image, column) or row].append(row)
    return list(groups.values())


def merged(pool: Pool, groups: Sequence[list[int]]) -> Pool:
    """A row for each group, under its first image's name. Its patches are lost."""
    if len(groups) == len(pool):
        return pool
    distinct = [{pool.contents[row]: row for row in rows} for rows in groups]
    return replace(
        pool.take([rows[0] for rows in groups]),
        contents=[digest(sorted(x)) if len(x) > 1 else next(iter(x)) for x in distinct],
        features=np.stack(
            [pool.features[[x[y] for y in sorted(x)]].mean(axis=0) for x in distinct]
        ),
        codes=[None] * len(groups),
    )


def merged_examples(examples: Examples, column: str) -> Examples:
    groups = members_of((each.image for each in examples.labels), column)
    for rows in groups:
        if len(names := {examples.labels[row].name for row in rows}) > 1:
            raise UsageError(
                f"The {column} '{group_of(examples.labels[rows[0]].image, column)}' has the labels "
                f"{some_of(sorted(names))}.",
                "A group gets one answer, so give it one label, or group by another column.",
            )
    if len(groups) == len(examples.labels):
        return examples
    return Examples(merged(examples.pool, groups), [examples.labels[rows[0]] for rows in groups])


def in_lots(images: Sequence[ImageRef], column: str, size: int) -> Iterator[list[int]]:
    """The images' positions in lots of about that size, each of whole groups."""
    lot = list[int]()
    for rows in members_of(images, column):
        if len(lot := lot + rows) >= size:
            yield lot
            lot = []
    yield from filter(None, [lot])


def merged_batch(batch: Embedded, column: str | None) -> tuple[Pool, list[list[int]]]:
    """Its pool with a row for each group, and the rows that each stands for."""
    if not column:
        return batch.pool, [[row] for row in range(len(batch.pool))]
    return merged(batch.pool, groups := members_of(batch.pool.images, column)), groups
