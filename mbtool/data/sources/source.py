"""What `prepare` needs to know about a data set."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from mbtool.data.store import SplitRule
from mbtool.episode import EpisodeSettings, HasKind, Kind, Pretrained
from mbtool.images.intake import Intake

LabelledImages = Iterator[tuple[str, Image.Image | np.ndarray]]  # or vectors, by `Source.kind`

ANY_SHOT_DRAWINGS = EpisodeSettings(ways=10, shots=(1, 15), queries=5)
ANY_SHOT_PHOTOS = EpisodeSettings(ways=5, shots=(1, 15), queries=15)
FEWEST_TO_SPLIT = 29  # classes: then `split_at_random` has five for validation


@dataclass(frozen=True)
class LocalFiles:
    """One set of files that stands in for a download, and how to read a folder of them."""

    patterns: tuple[str, ...]
    read: Callable[[Path], LabelledImages]

    def missing_from(self, folder: Path) -> list[str]:
        return [pattern for pattern in self.patterns if not any(folder.glob(pattern))]

    def found_in(self, folder: Path) -> list[Path]:
        return [path for pattern in self.patterns for path in sorted(folder.glob(pattern))]


@dataclass(frozen=True)
class Source(HasKind):
    name: str
    size: int
    channels: int
    episodes: EpisodeSettings
    split_rule: SplitRule
    # Downloads or generates the images, given a scratch folder and the user's own folder.
    fetch: Callable[[Path, Path | None], LabelledImages]
    local: tuple[LocalFiles, ...] = ()  # any one will do
    full_count: int | None = None  # images in the original, to notice a reduced copy
    rotations: bool = False  # each quarter turn of a class is a class of its own
    kind: Kind = "images"
    digest: str | None = None  # of what `fetch` reads, where that can change
    encoder: str | None = None
    reduced: str | None = None
    pretrained: Pretrained | None = None
    intake: Intake | None = None  # of a user's own images, filled in as `fetch` reads them
    uneven: bool = False  # a class too small for an episode's shots gives what it has
    domains: tuple[str, ...] = ()  # of several data sets as one, whose classes are DOMAIN/CLASS
    subfolder: str | None = None  # of $MBTOOL_SOURCES, if that is not its name
    # Other layouts that a user's folder may have: each gives the source that reads it, or None.
    layouts: tuple[Callable[["Source", Path | None], "Source | None"], ...] = ()

    def reading(self, folder: Path | None) -> "Source":
        """The source, fitted to how that folder is laid out."""
        return next(filter(None, (layout(self, folder) for layout in self.layouts)), self)

    def files_at_hand(self, folder: Path) -> LocalFiles | None:
        return next((each for each in self.local if not each.missing_from(folder)), None)


def all_for_testing(names: list[str]) -> dict[str, str]:
    return dict.fromkeys(names, "test")


def split_by_lists(validation: set[str], test: set[str], names: list[str]) -> dict[str, str]:
    held_out = dict.fromkeys(validation, "val") | dict.fromkeys(test, "test")
    return {name: held_out.get(name, "train") for name in names}


def split_at_random(names: list[str], fewest: int = 5) -> dict[str, str]:
    """64, 16 and 20% of the classes; all for testing if a split would have too few."""
    validation, test = round(0.16 * len(names)), round(0.2 * len(names))
    if validation < fewest:
        return all_for_testing(names)
    splits = ["val"] * validation + ["test"] * test + ["train"] * (len(names) - validation - test)
    shuffled = np.random.RandomState(0).permutation(splits).tolist()
    return dict(zip(sorted(names), shuffled, strict=True))
