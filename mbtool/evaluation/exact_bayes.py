"""The Bayes predictor for sine_line under its true task prior: the limit for any method."""

from collections.abc import Iterable

import numpy as np
from scipy import special

from mbtool.data.sources.sine_line import FAMILIES, NOISE
from mbtool.episode import Episode
from mbtool.metrics.regression import ValuePredictions

NAME = "exact-bayes"
GRID = 200  # midpoints per parameter: 0.03 apart at most, a tenth of the noise
NEGLIGIBLE = -20.0  # grid points whose log posterior mass is below this are dropped


def exact_predictions(episodes: Iterable[Episode]) -> ValuePredictions:
    midpoints = (np.arange(GRID) + 0.5) / GRID
    grids = [
        np.reshape(
            np.meshgrid(*(low + (high - low) * midpoints for low, high in family.ranges)), (2, -1)
        )
        for family in FAMILIES.values()
    ]
    rows = [_predict(episode, grids) for episode in episodes]
    return ValuePredictions(*(np.stack(column) for column in zip(*rows, strict=True)))


def _predict(episode: Episode, grids: list[np.ndarray]) -> tuple[np.ndarray, ...]:
    """Average over the grid points of all families, under a uniform prior."""
    support, (inputs, targets) = episode
    misfits = (_values(support.inputs, grids) - support.targets[:, None]) / NOISE
    log_mass = special.log_softmax(-np.sum(misfits**2, axis=0) / 2)
    kept = log_mass > NEGLIGIBLE
    plausible = [
        grid[:, mask] for grid, mask in zip(grids, np.split(kept, len(grids)), strict=True)
    ]
    values, mass = _values(inputs, plausible), special.softmax(log_mass[kept])
    mean, scores = values @ mass, (targets[:, None] - values) / NOISE
    deviation = np.sqrt((values - mean[:, None]) ** 2 @ mass + NOISE**2)
    log_density = special.logsumexp(-(scores**2) / 2, b=mass, axis=1) - np.log(
        NOISE * np.sqrt(2 * np.pi)
    )
    return targets, mean, deviation, log_density, special.ndtr(scores) @ mass


def _values(inputs: np.ndarray, grids: list[np.ndarray]) -> np.ndarray:
    """[points, grid points]"""
    x = inputs.reshape(-1, 1)
    pairs = zip(FAMILIES.values(), grids, strict=True)
    return np.concatenate([family.function(x, *grid) for family, grid in pairs], axis=1)
