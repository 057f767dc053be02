"""Where in an image its unusual patches are."""

import math

import numpy as np


def as_map(unusual: np.ndarray) -> np.ndarray:
    """[patches] to [rows, columns]."""
    return unusual.reshape(math.isqrt(len(unusual)), -1).astype(np.float32)


def spot_in(unusual: np.ndarray) -> tuple[float, float]:
    """The most unusual place in a map, as shares of the width and the height.

    It lies between the most unusual patch and those of its neighbours that are nearly so.
    """
    rows, columns = np.indices(unusual.shape)
    row, column = np.unravel_index(unusual.argmax(), unusual.shape)
    is_near = (abs(rows - row) <= 1) & (abs(columns - column) <= 1)
    weights = is_near * (np.maximum(unusual - (unusual.max() + np.median(unusual)) / 2, 0) + 1e-9)
    x, y = ((np.average(each, weights=weights) + 0.5) / len(unusual) for each in (columns, rows))
    return round(float(x), 3), round(float(y), 3)
