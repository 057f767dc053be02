"""How far long work has come, for whoever shows it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

# Passes items through, given their number and a label, to show how far they have come.
Tracker = Callable[[Iterable[Any], int, str], Iterable[Any]]


@dataclass(frozen=True)
class Status:
    """How far a training run has come."""

    step: int
    steps: int
    phase: str
    phase_end: int
    seconds_after_phase: float  # an estimate
    loss: float | None  # None for a step that was skipped
    validation: str | None  # the latest score
