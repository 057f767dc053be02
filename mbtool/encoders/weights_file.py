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
        if name not in self:
            raise UsageError(
                f"{self.path} lacks the tensor {name}.", "Name a model with its own config.json."
            )
        return np.asarray(self.file.get_tensor(self.stored_names[name]), np.float32)
