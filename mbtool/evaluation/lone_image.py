"""oneDNN can convolve a batch of one image a hundred times slower than a batch of two."""

import numpy as np


def never_alone(images: np.ndarray) -> np.ndarray:
    """A lone image gets a copy beside it, whose result the caller drops."""
    return images.repeat(2, axis=0) if len(images) == 1 else images
