"""A pretrained encoder behind the workspace's cache. It is loaded only for a new image."""

import logging
import threading
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from safetensors.numpy import load_file

from mbtool.encoders import conversion, engines, patch_codes, strokes
from mbtool.encoders.bank import Bank
from mbtool.encoders.cache import CachedEncoder
from mbtool.encoders.checksums import is_sound
from mbtool.encoders.hub import weights_folder
from mbtool.encoders.protocol import LAYERED_BLOCKS
from mbtool.encoders.registry import family_in
from mbtool.episode import Array, Pretrained
from mbtool.errors import MbtoolError, UsageError
from mbtool.io.files import digest
from mbtool.process import runtime
from mbtool.process.batching import Encode, results_for
from mbtool.process.threads import FirstCallAlone, leave_if_abandoned
from mbtool.workspace import Workspace

if TYPE_CHECKING:
    from mbtool.encoders.network import PretrainedNetwork

STROKE_CHUNK = 16  # drawings that are encoded at once, so that they stay in the processor's cache
ON_GPU = "gpu"  # in place of a CPU's precision

log = logging.getLogger(__name__)


class Encoded(NamedTuple):
    features: np.ndarray  # [images, width]
    codes: np.ndarray | None = None  # [images, bytes]: their patches, if the encoder gives them


class Encoding:
    def __init__(
        self,
        workspace: Workspace,
        encoder: Pretrained,
        folder: Path | None,
        bundled: Mapping[str, Path] | None = None,
    ) -> None:
        """For two encoders side by side, the folder holds a subfolder with each one's name.

        `bundled` has converted encoders that came with a classifier, by their identities.
        """

        def single(part: Pretrained) -> SingleEncoding:
            own = folder / part.name if folder and encoder.beside else folder
            return SingleEncoding(workspace, part, own, (bundled or {}).get(identity_of(part)))

        self.encoder = encoder
        self.parts = [StrokeEncoding(x, folder) if x.drawings else single(x) for x in encoder.parts]
        identities = [part.identity for part in self.parts]
        self.identity = digest(*identities) if encoder.beside else identities[0]

    def encode(self, pixels: np.ndarray) -> Encoded:
        parts = [part.encode(pixels) for part in self.parts]
        return Encoded(np.hstack([each.features for each in parts]), parts[-1].codes)

    def against(self, ordinary: Callable[[], np.ndarray]) -> Encode:
        """A function from pixels to whole features. `ordinary` gives the pixels of a bank."""
        if not (width := self.encoder.patch_width):
            return lambda pixels: self.encode(pixels).features

        def codes_of(encoded: Encoded) -> np.ndarray:
            assert encoded.codes is not None
            return encoded.codes

        def whole(pixels: np.ndarray) -> np.ndarray:
            encoded = self.encode(pixels)
            blocks = [bank.compared(code)[0] for code in codes_of(encoded)]
            return np.hstack([encoded.features, blocks])

        bank = Bank(codes_of(self.encode(ordinary())), width)
        return whole


def identity_of(part: Pretrained) -> str:
    """A name for what one encoder computes, whatever the machine."""
    kinds = ["layers"] * bool(part.block_width) + ["patches"] * part.patches
    return digest(part.weights, part.size, part.cache_version, *kinds)


class StrokeEncoding:
    """The encoder for drawings. It is quick enough to need no cache and no conversion."""

    def __init__(self, encoder: Pretrained, folder: Path | None) -> None:
        if folder:
            raise UsageError(f"'{encoder.name}' comes with mbtool.", "Leave out --encoder.")
        if encoder.weights != strokes.described().weights:
            raise MbtoolError(
                f"These features were made with other weights of '{encoder.name}'.",
                "Use the release of mbtool that made them.",
            )
        self.identity = digest(encoder.weights, encoder.size, encoder.cache_version)
        self.weights = load_file(strokes.WEIGHTS)

    def encode(self, pixels: np.ndarray) -> Encoded:
        chunks = np.split(pixels / np.float32(255), range(STROKE_CHUNK, len(pixels), STROKE_CHUNK))
        return Encoded(np.concatenate([strokes.features_of(x, self.weights, np) for x in chunks]))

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
        workspace: Workspace,
        encoder: Pretrained,
        folder: Path | None,
        bundled: Path | None = None,
    ) -> None:
        self.workspace, self.encoder, self.folder = workspace, encoder, folder
        self.identity, self.is_bundled = identity_of(encoder), bool(bundled)
        self.converted = bundled or conversion.encoders_folder() / f"{self.identity}.tflite"
        self.pooled_width = LAYERED_BLOCKS * encoder.block_width  # if it gives patches
        self.is_cached, self._starting = True, threading.RLock()

    def encode(self, pixels: np.ndarray) -> Encoded:
        with self._starting:
            cached = self._cached if self.is_cached else self._encode
        if not self.encoder.patches:
            return Encoded(cached(pixels))
        features, codes = np.split(cached(pixels), [2 * self.pooled_width], axis=1)
        return Encoded(features.copy().view("<f2").astype(np.float32), codes)

    @cached_property
    def precision(self) -> str:
        return ON_GPU if not self.is_bundled and runtime.has_gpu() else engines.cpu_precision()

    @cached_property
    def network(self) -> "PretrainedNetwork":
        folder = self._checked_folder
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
    def _cached(self) -> CachedEncoder:
        """The cache keeps apart what other hardware computed, and a bundle's own encoder."""
        hardware = "" if self.precision == engines.FLOAT32 else self.precision
        dtype = "u1" if self.encoder.patches else "<f4"
        return CachedEncoder(
            self._encode, self.converted.stem + hardware, self.workspace.cache, dtype
        )

    def _encode(self, pixels: np.ndarray) -> np.ndarray:
        with self._starting:
            leave_if_abandoned()  # rather than take up a download that another thread left
            fastest = self._fastest
        if not self.encoder.patches:
            return fastest(pixels)
        features, patches = np.split(fastest(pixels), [self.pooled_width], axis=1)
        codes = patch_codes.packed(patches.reshape(len(pixels), -1, self.encoder.block_width))
        return np.hstack([features.astype("<f2").view(np.uint8), codes])

    @cached_property
    def _fastest(self) -> Encode:
        """The fastest way to encode: TensorFlow on a GPU, and otherwise the converted encoder."""
        if self.folder:  # a wrong one is an error, even where a converted copy would do
            _ = self._checked_folder
        if self.precision != ON_GPU:
            try:
                return self._engine(self.precision)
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
        folder = self._checked_folder
        log.info("Converting '%s' for %d px, once.", self.encoder.name, self.encoder.size)
        conversion.convert(folder, self.encoder, self.converted)
        if engine := engines.opened(self.converted, precision):
            return engine
        raise conversion.NotConverted(f"it cannot be run in {precision}.")

    @cached_property
    def _checked_folder(self) -> Path:
        folder = weights_folder(self.encoder, self.folder)
        if (version := family_in(folder)[0].cache_version) != self.encoder.cache_version:
            raise MbtoolError(
                f"These features were made with version {self.encoder.cache_version} of "
                f"'{self.encoder.name}', and this mbtool has version {version}.",
                "Use the release of mbtool that made them.",
            )
        return folder
