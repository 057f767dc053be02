"""Which image is meant, and what it is labelled."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from PIL import Image

from mbtool.images.boxes import Box, split_box, with_box
from mbtool.names import as_text, from_text

NONE_OF_THESE = "(none of these)"  # how reports name an image that is of none of the classes

AnyImage = str | os.PathLike[str] | Image.Image | np.ndarray | bytes
Source = Path | Image.Image | np.ndarray | bytes


@dataclass(frozen=True, slots=True)
class ImageRef:
    """A reference to an image, or to a part of one. It goes wherever an image's path would.

    Attributes:
        path: The image's file, or a name such as "#3" for an image in memory.
        box: The part that is meant, as (xmin, ymin, xmax, ymax) in pixels of the upright image.
        source: Where the pixels are, if they are not at `path`: a file, its bytes, an image or
            an array.
        columns: The other cells of its row, if it came from a table.

    Examples:
        >>> ImageRef.of("photo.jpg#box=10,20,110,220").box
        Box(xmin=10, ymin=20, xmax=110, ymax=220)
    """

    path: str
    box: Box | None = None
    source: Source | None = field(default=None, compare=False, repr=False)
    columns: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def of(cls, image: "ImageRef | AnyImage", name: str = "") -> "ImageRef":
        """A reference to a path, which may end in a box, or to an image in memory of that name."""
        if isinstance(image, ImageRef):
            return image
        if isinstance(image, str | os.PathLike):
            return cls(*split_box(os.fspath(image)))
        return cls(name, source=image)

    @classmethod
    def named(cls, name: str) -> "ImageRef":
        """The reverse of `name`."""
        return cls.of(from_text(name))

    @property
    def name(self) -> str:
        """The path and any box as valid text, such as `photo.jpg#box=10,20,110,220`."""
        return as_text(with_box(self.path, self.box))

    @property
    def file(self) -> Path | None:
        """The file that holds the pixels, or None for an image in memory."""
        if self.source is None:
            return Path(self.path)
        return self.source if isinstance(self.source, Path) else None


class Label(NamedTuple):
    """An image's class, and how the image came to be labelled.

    Attributes:
        image: The image.
        name: Its class, or "" for none of the classes.
        origin: A "given" label is of an ordinary example of its class. A "chosen" image was picked
            for how it looks, and a "random" one was drawn from the folder. A "guessed" label is a
            classifier's own answer, which no one has checked.
        weight: What a random label counts for as evidence, up to 1.
        confidence: How sure a guess was.

    Examples:
        >>> Label(ImageRef("a.png"), "hook", "chosen").evidence_weight
        0.0
    """

    image: ImageRef
    name: str
    origin: Literal["given", "chosen", "random", "guessed"] = "given"
    weight: float = 1.0
    confidence: float = 0.0

    @classmethod
    def weighing(cls, image: ImageRef, name: str, weight: float | None) -> "Label":
        """A label from a file, which records its origin as an `evidence_weight` or not at all."""
        if weight is None:
            return cls(image, name)
        return cls(image, name, "random", weight) if weight else cls(image, name, "chosen")

    @property
    def recorded_weight(self) -> float | None:
        """The reverse of `weighing`."""
        return None if self.origin == "given" else self.evidence_weight

    @property
    def evidence_weight(self) -> float:
        """What it counts for in a bound on errors."""
        return self.weight if self.origin in ("given", "random") else 0.0

    @property
    def is_guess(self) -> bool:
        return self.origin == "guessed"


def columns_among(images: Iterable[ImageRef]) -> list[str]:
    return list(dict.fromkeys(name for image in images for name in image.columns))
