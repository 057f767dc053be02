"""Progress on stderr: a bar on a terminal, and plain lines elsewhere."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from statistics import fmean
from typing import TypeVar

from rich import progress

from mbtool.progress import Status
from mbtool.report.console import stderr
from mbtool.report.tables import duration

SECONDS_BETWEEN_LINES = 30
STEPS_AVERAGED = 100

Item = TypeVar("Item")

log = logging.getLogger(__name__)


@contextmanager
def training_progress() -> Iterator[Callable[[Status], None]]:
    bar = _bar(progress.MofNCompleteColumn(), _text("{task.fields[summary]}"))
    task = bar.add_task("starting", total=None, summary="", visible=False)
    recent: deque[tuple[float, Status]] = deque(maxlen=STEPS_AVERAGED)
    printed_at = time.monotonic()

    def observe(status: Status) -> None:
        nonlocal printed_at
        now = time.monotonic()
        if recent and recent[-1][1].phase != status.phase:
            recent.clear()
        recent.append((now, status))
        summary = _summary(recent)
        bar.update(
            task,
            description=status.phase,
            completed=status.step,
            total=status.steps,
            summary=summary,
            visible=True,
        )
        due = now - printed_at > SECONDS_BETWEEN_LINES and bar.disable
        if due or status.step == status.steps:
            log.info("step %d/%d  %s  %s", status.step, status.steps, status.phase, summary)
            printed_at = now

    with bar:
        yield observe


def track(items: Iterable[Item], total: int | None, label: str) -> Iterator[Item]:
    bar = _bar(progress.MofNCompleteColumn(), progress.TimeRemainingColumn())
    if bar.disable:
        log.info("%s.", label)
    with bar:
        yield from bar.track(items, total, description=label)


def _summary(recent: deque[tuple[float, Status]]) -> str:
    (first_at, first), (last_at, last) = recent[0], recent[-1]
    parts = []
    if losses := [status.loss for _, status in recent if status.loss is not None]:
        parts.append(f"loss {fmean(losses):.3f}")
    if last.validation:
        parts.append(f"val {last.validation}")
    if first.step < last.step < last.steps:
        pace = (last_at - first_at) / (last.step - first.step)
        left = pace * (last.phase_end - last.step) + last.seconds_after_phase
        parts.append(f"{duration(left)} left")
    return "  ".join(parts)


def _text(template: str) -> progress.TextColumn:
    return progress.TextColumn(template, markup=False)


def _bar(*columns: progress.ProgressColumn) -> progress.Progress:
    shown = stderr.is_terminal and log.isEnabledFor(logging.INFO)
    return progress.Progress(
        _text("{task.description}"),
        progress.BarColumn(),
        *columns,
        console=stderr,
        transient=True,
        refresh_per_second=2,
        redirect_stdout=False,
        disable=not shown,
    )
