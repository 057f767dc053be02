"""A pretrained encoder behind the workspace's cache. It is loaded only for a new image."""

import logging
import threading
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from safetensors.numpy import load_file

from mbtool import runtime
from mbtool.batching import Encode, results_for
from mbtool.encoders import litert, strokes
from mbtool.encoders.cache import CachedEncoder
from mbtool.encoders.hub import weights_folder
from mbtool.encoders.registry import family_in
from mbtool.episode import Array, Pretrained
from mbtool.errors import MbtoolError, UsageError
from mbtool.files import digest
from mbtool.workspace import Workspace

if TYPE_CHECKING:
    from mbtool.encoders.network import PretrainedNetwork

STROKE_CHUNK = 16  # drawings that are encoded at once, so that they stay in the processor's cache

log = logging.getLogger(__name__)


class Encoding:
    def __init__(self, workspace: Workspace, encoder: Pretrained, folder: Path | None) -> None:
        """For two encoders side by side, the folder holds a subfolder with each one's name."""
        self.encoder = encoder
        self.parts = [
            StrokeEncoding(part, folder)
            if part.drawings
            else SingleEncoding(
                workspace, part, folder / part.name if folder and encoder.beside else folder
            )
            for part in encoder.parts
        ]
        identities = [part.identity for part in self.parts]
        self.identity = digest(*identities) if encoder.beside else identities[0]

    def encode(self, pixels: np.ndarray) -> np.ndarray:
        return np.concatenate([part.encode(pixels) for part in self.parts], axis=1)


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

    def encode(self, pixels: np.ndarray) -> np.ndarray:
        chunks = np.split(pixels / np.float32(255), range(STROKE_CHUNK, len(pixels), STROKE_CHUNK))
        return np.concatenate([strokes.features_of(each, self.weights, np) for each in chunks])

    def as_graph(self) -> Callable[[Array], Array]:
        import keras

        ops = keras.ops
        return lambda pixels: strokes.features_of(
            ops.cast(pixels, "float32") / 255, self.weights, ops
        )


class SingleEncoding:
    def __init__(self, workspace: Workspace, encoder: Pretrained, folder: Path | None) -> None:
        self.encoder, self.folder = encoder, folder
        layers = ["layers"] if encoder.block_width else []
        self.identity = digest(encoder.weights, encoder.size, encoder.cache_version, *layers)
        self.encode = CachedEncoder(self._encode, self.identity, workspace.cache)
        self.converted = workspace.cache / litert.FOLDER_NAME / f"{self.identity}.tflite"
        self._one_at_a_time = threading.Lock()

    @cached_property
    def network(self) -> "PretrainedNetwork":
        folder = self._checked_folder
        runtime.load_tensorflow()
        from mbtool.encoders.network import PretrainedNetwork

        return PretrainedNetwork(folder, self.encoder.size, bool(self.encoder.block_width))

    def as_graph(self) -> Callable[[Array], Array]:
        return self.network.encode

    def _encode(self, pixels: np.ndarray) -> np.ndarray:
        with self._one_at_a_time:
            return self._fastest(pixels)

    @cached_property
    def _fastest(self) -> Encode:
        """The fastest way to encode: TensorFlow on a GPU, and otherwise LiteRT if it converts."""
        if self.folder:  # a wrong one is an error, even where a converted copy would do
            _ = self._checked_folder
        if not runtime.has_gpu():
            try:
                return litert.opened(self.converted) or self._newly_converted()
            except litert.NotConverted as reason:
                log.warning(
                    "Running '%s' in TensorFlow, which is slower: %s", self.encoder.name, reason
                )
        return partial(results_for, self.network.encode)

    def _newly_converted(self) -> Encode:
        folder, encoder = self._checked_folder, self.encoder
        log.info("Converting '%s' for %d px, once.", encoder.name, encoder.size)
        return litert.converted(folder, encoder.size, bool(encoder.block_width), self.converted)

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
