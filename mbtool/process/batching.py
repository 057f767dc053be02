"""Avoiding batches of one image, which oneDNN can convolve 100 times slower than two."""

from collections.abc import Callable
from typing import Any

import numpy as np

Encode = Callable[[np.ndarray], np.ndarray]  # bytes [images, size, size, channels] to features


def never_alone(images: np.ndarray) -> np.ndarray:
    """A lone image gets a copy beside it, whose result the caller drops."""
    return images.repeat(2, axis=0) if len(images) == 1 else images


def results_for(function: Callable[[np.ndarray], Any], images: np.ndarray) -> np.ndarray:
    """The function's result for each image, [images, ...], without running a batch of one."""
    return np.asarray(function(never_alone(images)))[: len(images)]
