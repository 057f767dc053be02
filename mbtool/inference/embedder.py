"""From a user's images to a head's features."""

import itertools
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

import numpy as np
import PIL

from mbtool import __version__
from mbtool.encoders.bank import Bank
from mbtool.encoders.encoding import Encoded, Encoding
from mbtool.episode import InputFormat
from mbtool.head.patches import FOCUSES, image_scores
from mbtool.images.decoding import Decoded, UnreadableImage, decoded, read_upright
from mbtool.images.framing import Framing, joined
from mbtool.images.intake import content_of
from mbtool.images.queries import Given, images_in
from mbtool.images.reference import ImageRef
from mbtool.images.value_ranges import ValueRanges
from mbtool.inference.answers import Skipped
from mbtool.inference.pool import Pool
from mbtool.io import privacy
from mbtool.io.files import digest
from mbtool.names import as_text
from mbtool.process import runtime
from mbtool.process.threads import in_threads

BATCH = 64
# Some file systems keep times so coarsely that a younger file could change and keep its time.
SETTLED_SECONDS = 3

Item = TypeVar("Item")


class Embedded(NamedTuple):
    pool: Pool
    skipped: dict[int, Skipped]  # by position among the images that were given

    def readable(self, items: Iterable[Item]) -> list[Item]:
        """From an item for each image that was given, to one for each row of the pool."""
        return [each for position, each in enumerate(items) if position not in self.skipped]

    def in_order(self, items: Iterable[Item]) -> Iterator[Item | Skipped]:
        """From an item for each row of the pool, to one for each image that was given."""
        remaining = iter(items)
        for position in range(len(self.pool) + len(self.skipped)):
            yield self.skipped.get(position) or next(remaining)


class _Read(NamedTuple):
    content: str
    encoded: Encoded
    is_new: bool = False  # the cache lacks its features
    is_deep: bool = False


@dataclass(frozen=True, eq=False)
class Embedder:
    """Turns images into features. Get one from a predictor or a training set.

    Its ranges of values and its bank of patches are fixed, so an image's features are a function
    of the image alone, and are cached. Several threads may use it at once.

    Examples:
        >>> classifier.predictor.embedder.embed(["new_images/"]).pool.features.shape
        (6, 1536)
    """

    inputs: InputFormat
    encoding: Encoding | None  # None for a run whose own network takes the pixels
    ranges: ValueRanges = field(default_factory=ValueRanges)
    bank: Bank | None = None  # without one, features lack their blocks of unusual patches
    framing: Framing = field(default_factory=Framing)

    @property
    def format(self) -> InputFormat:
        """What images are converted to."""
        return self.inputs.as_images

    @property
    def patch_width(self) -> int:
        """The width of a patch, or 0 if the encoder gives none."""
        return self.encoding.encoder.patch_width if self.encoding else 0

    @property
    def identity(self) -> str:
        """A digest of all that decides an image's features, on any machine."""
        ranges = {"given": self.ranges.given or (), **self.ranges.shared}
        return digest(
            self.encoding.identity if self.encoding else self.format.shape,
            {name: list(map(float, each)) for name, each in ranges.items()},
            self._bank_identity,
            *filter(None, [self.framing.identity]),
        )

    def embed(self, images: Iterable[Given] | Given) -> Embedded:
        """Embed images, in any form that `Classifier.predict` takes, all at once.

        Returns:
            The `pool` of the readable images, and the others as `skipped`, by their positions.

        Examples:
            >>> classifier.predictor.embedder.embed(["no_such_file.png"]).skipped[0].path
            'no_such_file.png'
        """
        batches = list(self.batches(images))
        skipped = {
            number * BATCH + position: each
            for number, batch in enumerate(batches)
            for position, each in batch.skipped.items()
        }
        return Embedded(Pool.joined(*(each.pool for each in batches)), skipped)

    def batches(self, images: Iterable[Given] | Given) -> Iterator[Embedded]:
        """As `embed`, but a batch at a time, as each is asked for."""
        remaining = images_in(images)
        while batch := list(itertools.islice(remaining, BATCH)):
            yield self._worst_tiles(batch) if self.framing.tile else self._whole(batch)

    def parts(self, images: Sequence[ImageRef]) -> tuple[Embedded, list[int]]:
        """As `embed`, but with a row for every tile. It also says whose each row is."""
        if not self.framing.tile:
            return (embedded := self.embed(images)), embedded.readable(range(len(images)))
        tiled = dict(enumerate(map(self._tiles, images)))
        pools = {n: x for n, x in tiled.items() if isinstance(x, Pool)}
        skipped = {n: x for n, x in tiled.items() if isinstance(x, Skipped)}
        positions = [position for position, each in pools.items() for _ in each.images]
        return Embedded(Pool.joined(*pools.values()), skipped), positions

    def adopt(self, pool: Pool) -> Pool:
        """A pool of the same encoder, as if this embedder, with its own bank, had made it."""
        if not pool or pool.bank == self._bank_identity:
            return pool
        features = self.encoder_features(pool)
        if not self.bank:
            return replace(pool, features=features, unusual=None, bank="")
        blocks, unusual = np.split(self._compared(pool), [len(FOCUSES) * self.patch_width], axis=1)
        features = np.concatenate([features, blocks], axis=1)
        return replace(pool, features=features, unusual=unusual, bank=self.bank.identity)

    def encoder_features(self, pool: Pool) -> np.ndarray:
        """The features without the blocks of unusual patches, which depend on the bank."""
        return pool.features[:, : -len(FOCUSES) * self.patch_width] if pool.bank else pool.features

    def pixels_of(self, image: ImageRef) -> np.ndarray:
        # As the encoder gets them. It raises UnreadableImage.
        return self._decoded(image).pixels

    def still_shows(self, image: ImageRef, content: str) -> bool:
        """Whether the file still holds these pixels. Cameras reuse names for new pictures."""
        try:
            return content_of(self.pixels_of(image)) == content
        except UnreadableImage:
            return False

    @property
    def _bank_identity(self) -> str:
        return self.bank.identity if self.bank else ""

    def _tiles(self, image: ImageRef) -> Pool | Skipped:
        """The image's tiles, whose boxes are within the image or its own box."""
        try:
            picture = read_upright(image, self.ranges, in_full=True).picture
            boxes = self.framing.tiles(*picture.size)
        except UnreadableImage as reason:
            return Skipped(image.name, as_text(reason))
        pixels = self.framing.painted(np.atleast_3d(np.asarray(picture)))
        tiles = (pixels[int(x.ymin) : int(x.ymax), int(x.xmin) : int(x.xmax)] for x in boxes)
        pool = replace(self, framing=Framing()).embed(tiles).pool
        return replace(pool, images=[ImageRef(image.path, box) for box in boxes])

    def _worst_tiles(self, batch: list[ImageRef]) -> Embedded:
        pools, skipped = [], {}
        for position, image in enumerate(batch):
            if isinstance(tiles := self._tiles(image), Skipped):
                skipped[position] = tiles
                continue
            assert tiles.unusual is not None, "Only a detector's embedder can find the worst tile."
            unusual = tiles.unusual.astype(np.float32)
            worst = tiles.take([int(image_scores(unusual, np).argmax())])
            whole = joined([each.box for each in tiles.images if each.box], unusual)
            own = {
                "images": [replace(image, source=None)],
                "contents": [digest(tiles.contents)],
            }
            pools.append(replace(worst, **own, tiled=[whole]))  # type: ignore[arg-type]
        return Embedded(Pool.joined(*pools), skipped)

    def _whole(self, batch: list[ImageRef]) -> Embedded:
        outcomes = list(zip(batch, self._read(batch), strict=True))
        skipped = {n: x for n, (_, x) in enumerate(outcomes) if isinstance(x, Skipped)}
        read = [(image, x) for image, x in outcomes if isinstance(x, _Read)]
        pool = Pool(
            [replace(image, source=None) for image, _ in read],  # holding no pixels
            [each.content for _, each in read],
            np.array([each.encoded.features for _, each in read], np.float32),
            codes=[each.encoded.code for _, each in read],
        )
        return Embedded(self.adopt(pool), skipped)

    def _read(self, images: list[ImageRef]) -> list[_Read | Skipped]:
        """The cache knows each unchanged file's pixels, and what the encoder makes of those."""
        if not (encoding := self.encoding):
            return self._decoded_and_encoded(images)
        decoder = (
            f"files {__version__} {PIL.__version__} {self.format.shape} {self.format.drawings}"
            f"{self.framing.identity}"
        )
        stamps = list(map(_stamp_of, images))
        found = encoding.cache.get(decoder, filter(None, stamps))
        contents = [found.get(stamp, b"").decode() for stamp in stamps]
        known = encoding.recall(filter(None, contents))
        missing = [row for row, content in enumerate(contents) if content not in known]

        size = max(each.images_at_once for each in encoding.parts)
        shares = [[images[x] for x in missing[n : n + size]] for n in range(0, len(missing), size)]
        # One more than the cores, so that none is idle while a thread waits for the disk.
        threads = 1 if self.format.drawings else runtime.cores() + 1
        outcomes = itertools.chain(*in_threads(self._decoded_and_encoded, shares, threads))
        new = dict(zip(missing, outcomes, strict=True))

        read = {row: each for row, each in new.items() if isinstance(each, _Read)}
        encoding.keep({each.content: each.encoded for each in read.values() if each.is_new})
        lasting = ((stamps[row], each) for row, each in read.items() if not each.is_deep)
        encoding.cache.put(decoder, {key: x.content.encode() for key, x in lasting if key})
        return [new.get(row) or _Read(x, known[x]) for row, x in enumerate(contents)]

    def _decoded(self, image: ImageRef) -> Decoded:
        pixels, is_deep = decoded(image, self.format, self.ranges)
        return Decoded(self.framing.painted(pixels), is_deep)

    def _decoded_and_encoded(self, images: Sequence[ImageRef]) -> list[_Read | Skipped]:
        outcomes, pixels = list[tuple[str, bool] | Skipped](), dict[str, np.ndarray]()
        for image in images:
            try:
                own, is_deep = self._decoded(image)
            except UnreadableImage as reason:
                outcomes.append(Skipped(image.name, as_text(reason)))
            else:
                pixels[content := content_of(own)] = own
                outcomes.append((content, is_deep))
        if not self.encoding:
            known, new = {name: Encoded(x / np.float32(255)) for name, x in pixels.items()}, []
        else:
            known = self.encoding.recall(pixels)
            if new := [content for content in pixels if content not in known]:
                computed = self.encoding.compute(np.stack([pixels[content] for content in new]))
                known |= zip(new, computed, strict=True)
        return [
            x if isinstance(x, Skipped) else _Read(x[0], known[x[0]], x[0] in new, x[1])
            for x in outcomes
        ]

    def _compared(self, pool: Pool) -> np.ndarray:
        """[images, blocks and patches], in 16 bits: what the bank makes of each image."""
        bank, encoding = self.bank, self.encoding
        assert bank and encoding
        kind = f"{encoding.name_in_cache} {bank.identity}"
        rows, codes = (
            encoding.cache.get(kind, pool.contents),
            dict(zip(pool.contents, pool.codes, strict=True)),
        )

        def compared(content: str) -> bytes:
            code = codes[content]
            assert code is not None, "A pool that has dropped its patches must keep its bank."
            return np.concatenate(bank.compared(code)).astype("<f2").tobytes()

        missing = [content for content in codes if content not in rows]
        new = dict(zip(missing, in_threads(compared, missing, runtime.cores()), strict=True))
        encoding.cache.put(kind, new)
        rows |= new
        return np.stack([np.frombuffer(rows[content], "<f2") for content in pool.contents])


def _stamp_of(image: ImageRef) -> str:
    """A name that changes whenever the image's file does, or nothing if there is no such name."""
    if image.source is not None:
        return ""
    try:
        status = os.stat(image.path)  # noqa: PTH116 (Path is slow)
    except (OSError, ValueError):
        return ""
    privacy.note(image.path)
    if time.time() - max(status.st_ctime, status.st_mtime) < SETTLED_SECONDS:
        return ""
    times = status.st_mtime_ns, status.st_ctime_ns
    path = os.path.abspath(image.path)  # noqa: PTH100 (Path is slow)
    return repr((path, image.box, status.st_ino, status.st_size, times))
