"""Regression tasks from appendix B of the SImBa paper: half sinusoids, half lines."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mbtool.data.sources.source import LabelledImages, Source
from mbtool.episode import EpisodeSettings

X_RANGE = (-5.0, 5.0)
NOISE = 0.3
TASKS = {"train": 16_000, "val": 1000, "test": 4000}
POINTS_PER_TASK = 40


class Family(NamedTuple):
    """Functions of x with two parameters, each uniform over its range."""

    function: Callable[..., np.ndarray]
    ranges: tuple[tuple[float, float], tuple[float, float]]


FAMILIES = {
    "sine": Family(
        lambda x, amplitude, phase: amplitude * np.sin(x + phase), ((0.1, 5), (0, np.pi))
    ),
    "line": Family(lambda x, slope, intercept: slope * x + intercept, ((-3, 3), (-3, 3))),
}


def truth(task_name: str, x: np.ndarray) -> np.ndarray:
    """A task's name spells out its function: 'test 17 sine 2.31 0.52'."""
    _split, _number, family, *parameters = task_name.split()
    return FAMILIES[family].function(x, *map(float, parameters))


def _generate(_scratch: Path, _folder: Path | None) -> LabelledImages:
    rng = np.random.RandomState(0)
    for split, count in TASKS.items():
        for number in range(count):
            family = list(FAMILIES)[number % len(FAMILIES)]
            parameters = (f"{rng.uniform(*bounds):.6f}" for bounds in FAMILIES[family].ranges)
            name = " ".join([split, str(number), family, *parameters])
            x = rng.uniform(*X_RANGE, POINTS_PER_TASK)
            for point in np.column_stack([x, rng.normal(truth(name, x), NOISE)]):
                yield name, point


SINE_LINE = Source(
    name="sine_line",
    size=1,
    channels=1,
    episodes=EpisodeSettings(ways=1, shots=(5, 5), queries=15),
    split_rule=lambda names: {name: name.split()[0] for name in names},
    fetch=_generate,
    kind="points",
)
