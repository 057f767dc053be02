"""Labelled images, embedded."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from mbtool.head.protocol import Labelled
from mbtool.heuristics.near_duplicates import Repeats
from mbtool.images.reference import ImageRef, Label
from mbtool.inference.pool import Pool, Rows
from mbtool.io.files import digest


class Examples:
    """A pool and its labels. It never changes.

    It holds every file that was given, but copies within a class teach only once. The rows that
    teach are in the order of their contents, so that no file's name or place changes an answer.

    Attributes:
        pool: The images.
        labels: A label for each row of the pool.
        classes: The names of the classes, sorted.
        taught: The rows that teach a class.
        outsiders: The rows that are marked as none of the classes, and have no labelled copy.
        fingerprint: A digest of all in it that can change an answer.

    Examples:
        >>> examples = classifier.predictor.training.examples
        >>> examples.classes, len(examples.taught)
        (['arc', 'hook', 'zigzag'], 15)
    """

    def __init__(
        self,
        pool: Pool | None = None,
        labels: Sequence[Label] = (),
        repeats: Repeats | None = None,
    ) -> None:
        self.pool, self.labels, self.repeats = pool or Pool(), labels, repeats or Repeats()
        self._rows_by_content = defaultdict[str, list[int]](list)
        firsts: dict[tuple[str, str], int] = {}
        for row, (content, label) in enumerate(zip(self.pool.contents, labels, strict=True)):
            self._rows_by_content[content].append(row)
            firsts.setdefault((content, label.name), row)
        with_class = {content for content, name in firsts if name}
        in_order = sorted(firsts.values(), key=self.pool.contents.__getitem__)
        self.taught = [row for row in in_order if labels[row].name]
        self.outsiders = [row for row in in_order if self.pool.contents[row] not in with_class]
        self.classes = sorted({name for _, name in firsts if name})
        numbers = {name: number for number, name in enumerate(self.classes)}
        self.numbers = np.array([numbers[labels[row].name] for row in self.taught], np.int32)
        described = [
            (self.pool.contents[row], x.name, x.origin, float(x.evidence_weight))
            for row in (*self.taught, *self.outsiders)
            for x in [labels[row]]
        ]
        copies = sorted([self.pool.contents[row] for row in pair] for pair in self.repeats.copies)
        self.fingerprint = digest(sorted(described), float(self.repeats.closest), copies)

    def __contains__(self, content: str) -> bool:
        return content in self._rows_by_content

    def as_arrays(self) -> Labelled:
        """The rows that teach, as a head takes them."""
        trusted = np.array([not self.labels[row].is_guess for row in self.taught], bool)
        return Labelled(
            self.pool.features[self.taught], self.numbers, trusted, self.repeats.among(self.taught)
        )

    def counts(self) -> dict[str, int]:
        return dict(zip(self.classes, np.bincount(self.numbers).tolist(), strict=True))

    def label_of(self, image: ImageRef, content: str) -> Label | None:
        """The user's label for these pixels. If copies disagree, the label of this very file."""
        labels = [self.labels[row] for row in self._rows_by_content.get(content, ())]
        labels = [each for each in labels if not each.is_guess]
        if len({each.name for each in labels}) > 1:
            labels = [each for each in labels if _is_same_file(each.image, image)][::-1]
        return labels[0] if labels else None

    def take(self, rows: Rows) -> "Examples":
        return Examples(self.pool.take(rows), [self.labels[row] for row in rows])

    def on(self, pool: Pool) -> "Examples":
        """The same labels, for the same images as another embedder sees them."""
        return Examples(pool, self.labels, self.repeats)

    def corrected_by(self, later: "Examples") -> "Examples":
        """Both together. A later label replaces an earlier one for the same pixels."""
        if not later.labels:
            return self
        replaced = {row for row, _ in self.overruled_by(later)}
        kept = self.take([row for row in range(len(self.labels)) if row not in replaced])
        return Examples(Pool.joined(kept.pool, later.pool), [*kept.labels, *later.labels])

    def overruled_by(self, later: "Examples") -> Iterator[tuple[int, Label]]:
        """Each row that `corrected_by` would replace, with the label that replaces it."""
        for row, (content, label) in enumerate(zip(self.pool.contents, self.labels, strict=True)):
            new = [later.labels[each] for each in later._rows_by_content.get(content, ())]
            if new and (label.is_guess or label.name not in {each.name for each in new}):
                yield row, new[-1]


def _is_same_file(first: ImageRef, second: ImageRef) -> bool:
    """Whether two references name the same file. A link counts as a file of its own."""
    one, other = Path(first.path), Path(second.path)
    return one.name == other.name and one.parent.resolve() == other.parent.resolve()
