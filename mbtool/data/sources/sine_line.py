"""Regression tasks from appendix B of the SImBa paper: half sinusoids, half lines."""

from collections.abc import Callable, Iterator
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

    def member(self, *parameters: float) -> Callable[[np.ndarray], np.ndarray]:
        return lambda x: self.function(x, *parameters)


FAMILIES = {
    "sine": Family(
        lambda x, amplitude, phase: amplitude * np.sin(x + phase), ((0.1, 5), (0, np.pi))
    ),
    "line": Family(lambda x, slope, intercept: slope * x + intercept, ((-3, 3), (-3, 3))),
}


class DrawnFunction(NamedTuple):
    name: str
    function: Callable[[np.ndarray], np.ndarray]
    points: np.ndarray  # [points, 2]: x and y


def true_functions() -> dict[str, Callable[[np.ndarray], np.ndarray]]:
    """Each task's noiseless function, by the task's name."""
    return {task.name: task.function for task in _tasks()}


def _tasks() -> Iterator[DrawnFunction]:
    rng = np.random.RandomState(0)
    for split, count in TASKS.items():
        for number in range(count):
            family = list(FAMILIES)[number % len(FAMILIES)]
            # The names, and so these digits, are a part of the data set's fingerprint.
            digits = [f"{rng.uniform(*bounds):.6f}" for bounds in FAMILIES[family].ranges]
            function = FAMILIES[family].member(*map(float, digits))
            x = rng.uniform(*X_RANGE, POINTS_PER_TASK)
            points = np.column_stack([x, rng.normal(function(x), NOISE)])
            yield DrawnFunction(" ".join([split, str(number), family, *digits]), function, points)


def _generate(_scratch: Path, _folder: Path | None) -> LabelledImages:
    return ((task.name, point) for task in _tasks() for point in task.points)


SINE_LINE = Source(
    name="sine_line",
    size=1,
    channels=1,
    episodes=EpisodeSettings(ways=1, shots=(5, 5), queries=15),
    split_rule=lambda names: {name: name.split()[0] for name in names},
    fetch=_generate,
    kind="points",
)
