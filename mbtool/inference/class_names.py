"""The names that a user has given to classes, and what the text encoder makes of them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from mbtool.encoders.encoding import Encoding
from mbtool.errors import UsageError
from mbtool.head.names import NameScores
from mbtool.io.files import digest
from mbtool.names import class_name

MOST_NAMES = 1000

# Each is "NAME" or "NAME=DESCRIPTION", or else a name maps to its description.
GivenNames = Iterable[str] | Mapping[str, str | None]


@dataclass(frozen=True, eq=False)
class ClassNames:
    vectors: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def fingerprint(self) -> list[str]:
        """Nothing if there are no names."""
        return [digest(x, self.vectors[x].round(3).tolist()) for x in sorted(self.vectors)]

    def plus(
        self, given: GivenNames, others: Sequence[str], encoding: Encoding | None
    ) -> "ClassNames":
        """With these too. If there are any, each of the `others` is described by its own name."""
        if not (described := _descriptions(given)):
            return self
        described = dict.fromkeys(sorted({*others} - {*self.vectors})) | described
        texts = [text or f"a photo of {name.replace('_', ' ')}" for name, text in described.items()]
        return ClassNames(
            self.vectors | dict(zip(described, vectors_of(texts, encoding), strict=True))
        )

    def scores(self, classes: Sequence[str], block: slice, centre: np.ndarray) -> NameScores:
        mean = np.mean(list(self.vectors.values()), axis=0)
        vectors = np.stack([self.vectors.get(name, mean) - mean for name in classes], axis=1)
        return NameScores(block, vectors, centre.astype(np.float32))


def vectors_of(texts: Sequence[str], encoding: Encoding | None) -> np.ndarray:
    if not (encoding and encoding.caption_block):
        raise UsageError("This run cannot read words.", "Use builtin:photos-large.")
    return encoding.text_vectors(texts)


def _descriptions(given: GivenNames) -> dict[str, str | None]:
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        pairs = [
            each.partition("=")[::2] for each in ([given] if isinstance(given, str) else given)
        ]
    described = {class_name(name).strip(): (text or "").strip() or None for name, text in pairs}
    if "" in described or len(described) < len(pairs):
        raise UsageError(
            "A class's name is blank, or given twice.", "Give each as NAME or NAME=DESCRIPTION."
        )
    if len(described) > MOST_NAMES:
        raise UsageError(f"There are {len(described):,} names.", f"Give at most {MOST_NAMES:,}.")
    return described
