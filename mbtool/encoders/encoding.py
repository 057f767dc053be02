"""A pretrained encoder behind the workspace's cache. It is loaded only for a new image."""

import logging
import shutil
import threading
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec
import numpy as np
from safetensors.numpy import load_file, save_file

from mbtool.encoders import conversion, engines, patch_codes, siglip, strokes
from mbtool.encoders.bank import Bank
from mbtool.encoders.cache import Cache
from mbtool.encoders.checksums import is_sound
from mbtool.encoders.hub import file_beside, weights_folder
from mbtool.encoders.protocol import CONFIG_FILE, LAYERED_BLOCKS, WEIGHTS_FILE
from mbtool.encoders.registry import family_in
from mbtool.episode import Array, Pretrained
from mbtool.errors import MbtoolError, UsageError
from mbtool.images.intake import content_of
from mbtool.io.files import digest
from mbtool.io.temporary import TemporaryFolder
from mbtool.process import runtime
from mbtool.process.batching import Encode, results_for
from mbtool.process.threads import FirstCallAlone, leave_if_abandoned
from mbtool.runs.run import Run
from mbtool.workspace import Workspace

if TYPE_CHECKING:
    from mbtool.encoders.network import PretrainedNetwork

STROKE_CHUNK = 16  # drawings that are encoded at once, so that they stay in the processor's cache

log = logging.getLogger(__name__)


class Encoded(NamedTuple):
    """One image, as an encoder gives it."""

    features: np.ndarray
    code: np.ndarray | None = None  # its patches, if the encoder gives them

    def as_bytes(self) -> bytes:
        half = self.features.astype("<f2")
        features = half if np.array_equal(half, self.features) else self.features.astype("<f4")
        code = None if self.code is None else self.code.data
        return msgspec.msgpack.encode([features.dtype.str, features.data, code])

    @classmethod
    def from_bytes(cls, content: bytes) -> "Encoded":
        dtype, features, code = msgspec.msgpack.decode(content)
        return cls(np.frombuffer(features, dtype), code and np.frombuffer(code, np.uint8))


class Encoding:
    def __init__(
        self,
        encoder: Pretrained,
        folder: Path | None,
        cache: Cache,
        run: Run | None = None,
    ) -> None:
        """For two encoders side by side, the folder holds a subfolder with each one's name.

        `run` has any tuned weights, and any converted encoders that came with it in a bundle.
        """

        def single(part: Pretrained) -> SingleEncoding:
            own = folder / part.name if folder and encoder.beside else folder
            return SingleEncoding(part, own, bundled.get(identity_of(part)), run)

        bundled = conversion.bundled_encoders(run) if run else {}
        self.encoder, self.cache = encoder, cache
        self.parts = [StrokeEncoding(x, folder) if x.drawings else single(x) for x in encoder.parts]
        identities = [part.identity for part in self.parts]
        self.identity = digest(*identities) if encoder.beside else identities[0]

    @classmethod
    def in_workspace(
        cls, workspace: Workspace, encoder: Pretrained, folder: Path | None
    ) -> "Encoding":
        """For whole data sets. Drawings are many, and quick to encode, so they are not cached."""
        return cls(encoder, folder, Cache(None if encoder.drawings else workspace.cache))

    @cached_property
    def name_in_cache(self) -> str:
        return " ".join(part.name_in_cache for part in self.parts)

    def recall(self, contents: Iterable[str]) -> dict[str, Encoded]:
        """Those of the images that are in the cache, by the digests of their pixels."""
        found = self.cache.get(self.name_in_cache, contents)
        return {content: Encoded.from_bytes(row) for content, row in found.items()}

    def keep(self, images: Mapping[str, Encoded]) -> None:
        self.cache.put(self.name_in_cache, {name: x.as_bytes() for name, x in images.items()})

    def compute(self, pixels: np.ndarray) -> list[Encoded]:
        by_image = zip(*(part.encode(pixels) for part in self.parts), strict=True)
        return [
            Encoded(np.concatenate([x.features for x in each]), each[-1].code) for each in by_image
        ]

    def encode(self, pixels: np.ndarray) -> list[Encoded]:
        """Recall each image, or else compute it and keep it."""
        contents = list(map(content_of, pixels))
        known = self.recall(contents)
        if missing := [row for row, content in enumerate(contents) if content not in known]:
            new = dict(
                zip([contents[x] for x in missing], self.compute(pixels[missing]), strict=True)
            )
            self.keep(new)
            known |= new
        return [known[content] for content in contents]

    @property
    def caption_block(self) -> slice | None:
        """The features that can be compared with texts, if there are any."""
        if not (self.encoder.name.startswith("siglip") and (width := self.encoder.block_width)):
            return None
        return slice((len(siglip.DEPTHS) - 1) * width, len(siglip.DEPTHS) * width)

    def text_vectors(self, texts: Sequence[str]) -> np.ndarray:
        """[texts, width]: directions in the `caption_block`. They are cached."""
        part = self.parts[0]
        assert isinstance(part, SingleEncoding)
        known = self.cache.get(kind := f"texts {part.encoder.weights}", map(digest, texts))
        if new := [text for text in texts if digest(text) not in known]:
            from mbtool.encoders.siglip_text import TOKENIZER_FILE, text_vectors

            tokenizer = file_beside(part.encoder, part.weights_folder, TOKENIZER_FILE)
            vectors = text_vectors(part.weights_folder, tokenizer, new).astype("<f4")
            rows = {digest(text): x.tobytes() for text, x in zip(new, vectors, strict=True)}
            self.cache.put(kind, rows)
            known |= rows
        return np.stack([np.frombuffer(known[digest(text)], "<f4") for text in texts])

    def against(self, ordinary: Callable[[], np.ndarray]) -> Encode:
        """A function from pixels to whole features. `ordinary` gives the pixels of a bank."""
        bank = None
        if width := self.encoder.patch_width:
            bank = Bank(np.array([each.code for each in self.encode(ordinary())]), width)

        def whole(image: Encoded) -> np.ndarray:
            if not bank or image.code is None:
                return image.features
            return np.concatenate([image.features, bank.compared(image.code)[0]])

        return lambda pixels: np.array(list(map(whole, self.encode(pixels))), np.float32)


def identity_of(part: Pretrained) -> str:
    """A name for what one encoder computes, whatever the machine."""
    kinds = (
        ["layers"] * bool(part.block_width)
        + ["patches"] * part.patches
        + [part.tuned] * bool(part.tuned)
    )
    return digest(part.weights, part.size, part.cache_version, *kinds)


class StrokeEncoding:
    """The encoder for drawings. It runs in NumPy, and needs no conversion."""

    images_at_once = 32

    def __init__(self, encoder: Pretrained, folder: Path | None) -> None:
        if folder:
            raise UsageError(f"'{encoder.name}' comes with mbtool.", "Leave out --encoder.")
        if encoder.weights != strokes.described().weights:
            raise MbtoolError(
                f"These features were made with other weights of '{encoder.name}'.",
                "Use the release of mbtool that made them.",
            )
        self.identity = digest(encoder.weights, encoder.size, encoder.cache_version)
        self.name_in_cache = self.identity
        self.weights = load_file(strokes.WEIGHTS)

    def encode(self, pixels: np.ndarray) -> list[Encoded]:
        chunks = np.split(pixels / np.float32(255), range(STROKE_CHUNK, len(pixels), STROKE_CHUNK))
        return [Encoded(x) for each in chunks for x in strokes.features_of(each, self.weights, np)]

    def as_graph(self) -> Callable[[Array], Array]:
        import keras

        ops = keras.ops
        return lambda pixels: strokes.features_of(
            ops.cast(pixels, "float32") / 255, self.weights, ops
        )


class SingleEncoding:
    """One pretrained encoder. Several threads may use it at once."""

    def __init__(
        self,
        encoder: Pretrained,
        folder: Path | None,
        bundled: Path | None = None,
        run: Run | None = None,
    ) -> None:
        self.encoder, self.folder, self._run = encoder, folder, run
        self.identity, self.is_bundled = identity_of(encoder), bool(bundled)
        self.converted = bundled or conversion.encoders_folder() / f"{self.identity}.tflite"
        self._starting = threading.RLock()

    def encode(self, pixels: np.ndarray) -> list[Encoded]:
        with self._starting:
            leave_if_abandoned()  # rather than take up a download that another thread left
            fastest = self._fastest
        if not self.encoder.patches:
            return list(map(Encoded, fastest(pixels)))
        width = self.encoder.block_width
        features, patches = np.split(fastest(pixels), [LAYERED_BLOCKS * width], axis=1)
        codes = patch_codes.packed(patches.reshape(len(pixels), -1, width))
        return list(map(Encoded, features.astype(np.float16), codes))

    @cached_property
    def is_on_gpu(self) -> bool:
        return not self.is_bundled and runtime.has_gpu()

    @property
    def images_at_once(self) -> int:
        """A converted encoder is as fast with one image as with many."""
        return 16 if self.is_on_gpu else 1

    @property
    def name_in_cache(self) -> str:
        """The cache keeps apart what other hardware computed, and a bundle's own encoder."""
        return f"{self.converted.stem} {'gpu' if self.is_on_gpu else engines.kind_of_arithmetic()}"

    @cached_property
    def network(self) -> "PretrainedNetwork":
        folder = self.weights_folder
        runtime.load_tensorflow()
        from mbtool.encoders.network import PretrainedNetwork

        return PretrainedNetwork(folder, self.encoder)

    def as_graph(self) -> Callable[[Array], Array]:
        return self.network.encode

    def converted_file(self) -> Path:
        """The converted encoder, which is made if need be."""
        try:
            self._engine(engines.FLOAT32)
        except conversion.NotConverted as reason:
            cause = f"'{self.encoder.name}' cannot run without TensorFlow: {reason}"
            raise MbtoolError(cause, "Export a SavedModel instead.") from reason
        return self.converted

    @cached_property
    def _fastest(self) -> Encode:
        """The fastest way to encode: TensorFlow on a GPU, and otherwise the converted encoder."""
        if self.folder:  # a wrong one is an error, even where a converted copy would do
            _ = self.weights_folder
        if not self.is_on_gpu:
            try:
                return self._engine(engines.cpu_precision())
            except conversion.NotConverted as reason:
                log.warning(
                    "Running '%s' in TensorFlow, which is slower: %s", self.encoder.name, reason
                )
        return FirstCallAlone(partial(results_for, self.network.encode))

    def _engine(self, precision: str) -> engines.Engine:
        is_usable = self.is_bundled or is_sound(self.converted)  # a bundle's was checked when found
        if is_usable and (engine := engines.opened(self.converted, precision)):
            return engine
        if self.is_bundled:
            raise MbtoolError("The bundle's encoder cannot be run.", "Export the bundle again.")
        folder = self.weights_folder
        log.info("Converting '%s' for %d px, once.", self.encoder.name, self.encoder.size)
        conversion.convert(folder, self.encoder, self.converted)
        if engine := engines.opened(self.converted, precision):
            return engine
        raise conversion.NotConverted(f"it cannot be run in {precision}.")

    @cached_property
    def weights_folder(self) -> Path:
        """Where its weights are. A tuned encoder's are put together in a temporary folder."""
        folder = weights_folder(self.encoder, self.folder)
        if (version := family_in(folder)[0].cache_version) != self.encoder.cache_version:
            raise MbtoolError(
                f"These features were made with version {self.encoder.cache_version} of "
                f"'{self.encoder.name}', and this mbtool has version {version}.",
                "Use the release of mbtool that made them.",
            )
        return self._with_tuned_weights(folder) if self.encoder.tuned else folder

    def _with_tuned_weights(self, pretrained: Path) -> Path:
        if not self._run:
            cause = f"This copy of '{self.encoder.name}' was tuned for one classifier."
            raise UsageError(cause, "Use it with `predict` or `score`, or name a built-in run.")
        folder = TemporaryFolder()
        weakref.finalize(self, folder.remove)
        shutil.copyfile(pretrained / CONFIG_FILE, folder.path / CONFIG_FILE)
        tensors = load_file(pretrained / WEIGHTS_FILE) | self._run.tuned_weights()
        save_file(tensors, folder.path / WEIGHTS_FILE)
        return folder.path
