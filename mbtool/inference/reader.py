"""From a user's images to a run's inputs."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from mbtool.data.folders import files_under
from mbtool.data.images import AnyImage
from mbtool.encoders.encoding import Encoding
from mbtool.errors import UsageError
from mbtool.runs.run import Run
from mbtool.workspace import Workspace

BATCH = 64

Given = str | os.PathLike[str] | Image.Image | np.ndarray  # a path may be a folder


class Reader:
    def __init__(self, workspace: Workspace, run: Run, encoder_folder: Path | None) -> None:
        inputs = run.settings.inputs
        self.format = inputs.as_images
        if not self.format.has_images or run.settings.recipe.transductive:
            raise UsageError(
                f"'{run.name}' cannot classify single images.",
                "Name builtin:photos, builtin:characters, or a run that is not transductive and "
                "was trained on images or on a pretrained encoder's features.",
            )
        if encoder_folder and not inputs.pretrained:
            raise UsageError(f"'{run.name}' has no pretrained encoder.", "Leave out --encoder.")
        encoder = inputs.pretrained
        self.encoding = Encoding(workspace, encoder, encoder_folder) if encoder else None

    def inputs(self, pixels: list[np.ndarray]) -> np.ndarray:
        if self.encoding:
            return self.encoding.encode(np.stack(pixels))
        return np.stack(pixels) / np.float32(255)


def each_image(given: Iterable[Given] | Given, prefix: str = "") -> Iterator[tuple[str, AnyImage]]:
    """With its path. An image in memory is named by its position."""
    several = [given] if isinstance(given, str | os.PathLike | Image.Image) else given
    for position, each in enumerate(several):
        if isinstance(each, str | os.PathLike):
            yield from ((str(path), path) for path in files_under(Path(each)))
        else:
            yield f"{prefix}#{position}", each
