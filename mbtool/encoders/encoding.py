"""A pretrained encoder behind the workspace's cache. It is loaded only for a new image."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mbtool import runtime
from mbtool.batching import results_for
from mbtool.encoders.cache import CachedEncoder
from mbtool.encoders.hub import weights_folder
from mbtool.encoders.registry import family_in
from mbtool.episode import Pretrained
from mbtool.errors import MbtoolError
from mbtool.files import digest
from mbtool.workspace import Workspace

if TYPE_CHECKING:
    from mbtool.encoders.network import PretrainedNetwork


class Encoding:
    def __init__(self, workspace: Workspace, encoder: Pretrained, folder: Path | None) -> None:
        self.encoder, self.folder = encoder, folder
        self.identity = digest(encoder.weights, encoder.size, encoder.cache_version)
        self.encode = CachedEncoder(self._encode, self.identity, workspace.cache)

    @cached_property
    def network(self) -> "PretrainedNetwork":
        folder = weights_folder(self.encoder, self.folder)
        if (version := family_in(folder).cache_version) != self.encoder.cache_version:
            raise MbtoolError(
                f"These features were made with version {self.encoder.cache_version} of "
                f"'{self.encoder.name}', and this mbtool has version {version}.",
                "Use the release of mbtool that made them.",
            )
        runtime.load_tensorflow()
        from mbtool.encoders.network import PretrainedNetwork

        return PretrainedNetwork(folder, self.encoder.size)

    def _encode(self, pixels: np.ndarray) -> np.ndarray:
        return results_for(self.network.encode, pixels)
