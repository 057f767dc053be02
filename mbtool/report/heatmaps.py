"""Pictures that show which parts of an image are unusual."""

import math
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from mbtool.heuristics.localising import FineMap
from mbtool.images.thumbnails import as_jpeg, small_image
from mbtool.inference import Embedder, ImageRef, Outcome, Skipped
from mbtool.io import privacy
from mbtool.io.files import atomic_file, digest
from mbtool.names import as_text
from mbtool.workspace import name_from

SIDE = 768  # px, at most
# Times the anomaly score of an ordinary image. One scale serves all, so a good part stays clear.
CLEAR_BELOW, HOTTEST_FROM = 1.0, 1.7
WARM, HOT, MOST_OPACITY = (255, 215, 0), (235, 20, 20), 0.6


class Heatmaps(NamedTuple):
    embedder: Embedder
    typical_score: float  # of an ordinary image

    @classmethod
    def of(cls, embedder: Embedder) -> "Heatmaps | None":
        """None for an embedder with no patches."""
        return cls(embedder, embedder.bank.typical_score()) if embedder.bank else None

    def from_patches(self, image: ImageRef, code: np.ndarray | None, side: int) -> bytes:
        if code is None or not self.embedder.bank:
            return b""
        unusual = self.embedder.bank.compared(code)[1].astype(np.float32)
        return self.over(image, unusual.reshape(math.isqrt(len(unusual)), -1), side)

    def over(self, reference: ImageRef, unusual: np.ndarray, side: int = SIDE) -> bytes:
        """A JPEG of the image under its heat, or empty bytes if the file cannot be read."""
        if not (image := small_image(reference, self.embedder.ranges, side)):
            return b""
        heat = self.heat(FineMap.of(unusual, image).sharpened, image.size)
        return as_jpeg(Image.alpha_composite(image.convert("RGBA"), heat).convert("RGB"))

    def heat(self, unusual: np.ndarray, size: tuple[int, int]) -> Image.Image:
        """A layer that is clear where the image is ordinary, and runs from yellow to red."""
        ratios = Image.fromarray((unusual / max(self.typical_score, 1e-3)).astype(np.float32))
        smooth = np.asarray(ratios.resize(size, Image.Resampling.BICUBIC))[..., None]
        heat = np.clip((smooth - CLEAR_BELOW) / (HOTTEST_FROM - CLEAR_BELOW), 0, 1)
        colours = (1 - heat) * WARM + heat * HOT
        return Image.fromarray(np.uint8(np.dstack([colours, 255 * MOST_OPACITY * heat**0.5])))

    def written(self, answer: Outcome | Skipped, folder: Path) -> Outcome | Skipped:
        """The answer, with the path of its picture, which is now in the folder."""
        if isinstance(answer, Skipped) or answer.unusual is None:
            return answer
        if not (content := self.over(answer.image, answer.unusual)):
            return Skipped(answer.name, "it could not be read again for its heat map")
        # The digest keeps apart files of one name, and keeps clear of the user's own.
        own = digest(as_text(Path(answer.path).absolute()), answer.box)[:10]
        file = folder / f"{name_from(Path(answer.path).stem)[:50]}-{own}.jpg"
        privacy.make_folder(folder)
        with atomic_file(file, sources=[Path(answer.image.path)]) as draft:
            draft.write_bytes(content)
        return replace(answer, heatmap=as_text(file))
