"""How far training has come, for whoever shows it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Status:
    step: int
    steps: int
    phase: str
    phase_end: int
    seconds_after_phase: float  # an estimate
    loss: float | None  # None for a step that was skipped
    validation: str | None  # the latest score
