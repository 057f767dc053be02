"""The tensors of a pretrained model, by name."""

from pathlib import Path

import numpy as np
import safetensors

from mbtool.encoders.protocol import WEIGHTS_FILE
from mbtool.errors import UsageError


class WeightsFile:
    """A folder's model.safetensors. Its tensors' names may start with `prefix`."""

    def __init__(self, folder: Path, prefix: str = "") -> None:
        self.path = folder / WEIGHTS_FILE
        self.file = safetensors.safe_open(self.path, "numpy")
        names = self.file.keys()
        self.stored_names = {name.removeprefix(prefix): name for name in names}

    def __contains__(self, name: str) -> bool:
        return name in self.stored_names

    def __getitem__(self, name: str) -> np.ndarray:
        return np.asarray(self.file.get_tensor(self._stored(name)), np.float32)

    def rows(self, name: str, numbers: np.ndarray) -> np.ndarray:
        """Those rows of a tensor that is too large to read whole."""
        tensor, (wanted, places) = (
            self.file.get_slice(self._stored(name)),
            np.unique(numbers, return_inverse=True),
        )
        rows = np.concatenate([tensor[row : row + 1] for row in wanted.tolist()])
        return np.asarray(rows[places.reshape(numbers.shape)], np.float32)

    def _stored(self, name: str) -> str:
        if name not in self:
            raise UsageError(
                f"{self.path} lacks the tensor {name}.", "Name a model with its own config.json."
            )
        return self.stored_names[name]
