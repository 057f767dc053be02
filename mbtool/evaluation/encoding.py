"""A pretrained encoder behind the workspace's cache. It is loaded only for a new image."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mbtool import runtime
from mbtool.data.embedding_cache import CachedEncoder
from mbtool.episode import Pretrained
from mbtool.evaluation.lone_image import results_for
from mbtool.files import digest
from mbtool.nets.hub import weights_folder
from mbtool.workspace import Workspace

if TYPE_CHECKING:
    from mbtool.nets.pretrained import PretrainedEncoder

POOLING_VERSION = 1  # of nets/pretrained.py: a change there must not meet cached embeddings


class Encoding:
    def __init__(self, workspace: Workspace, encoder: Pretrained, folder: Path | None) -> None:
        self.encoder, self.folder = encoder, folder
        self.identity = digest(encoder.weights, encoder.size, POOLING_VERSION)
        self.encode = CachedEncoder(self._encode, self.identity, workspace.cache)

    @cached_property
    def network(self) -> "PretrainedEncoder":
        folder = weights_folder(self.encoder, self.folder)
        runtime.load_tensorflow()
        from mbtool.nets.pretrained import PretrainedEncoder

        return PretrainedEncoder(folder, self.encoder.size)

    def _encode(self, pixels: np.ndarray) -> np.ndarray:
        return results_for(self.network.encode, pixels)
