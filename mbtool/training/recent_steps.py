"""What the progress line of a training run says: its loss, its score and the time left."""

import time
from collections import deque
from collections.abc import Mapping
from statistics import fmean
from typing import NamedTuple

from mbtool.process.progress import duration

STEPS_AVERAGED = 100


class _Step(NamedTuple):
    ended_at: float
    phase: str
    loss: float | None  # None for a step that was skipped


class RecentSteps:
    """The latest steps of the present phase."""

    def __init__(self, steps: int, later_seconds: Mapping[int, float]) -> None:
        """`later_seconds` estimates each phase that is still to come, by its first step."""
        self.steps, self.later_seconds = steps, later_seconds
        self.recent: deque[_Step] = deque(maxlen=STEPS_AVERAGED)

    def add(self, phase: str, loss: float | None) -> None:
        if self.recent and self.recent[-1].phase != phase:
            self.recent.clear()
        self.recent.append(_Step(time.monotonic(), phase, loss))

    def summary(self, step: int, validation: str | None) -> str:
        first, last = self.recent[0], self.recent[-1]
        parts = [f"step {step}/{self.steps}", last.phase]
        if losses := [each.loss for each in self.recent if each.loss is not None]:
            parts.append(f"loss {fmean(losses):.3f}")
        if validation:
            parts.append(f"val {validation}")
        if len(self.recent) > 1 and step < self.steps:
            pace = (last.ended_at - first.ended_at) / (len(self.recent) - 1)
            later = {start: each for start, each in self.later_seconds.items() if start >= step}
            left = pace * (min(later, default=self.steps) - step) + sum(later.values())
            parts.append(f"{duration(left)} left")
        return "  ".join(parts)
