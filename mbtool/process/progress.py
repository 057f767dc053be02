"""How far long work has come. It goes out as log records, which the command line draws."""

import logging
import math
import time
from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import Self, TypeVar

SECONDS_BETWEEN_REPORTS = 0.25

Item = TypeVar("Item")

log = logging.getLogger(__name__)


class Progress:
    """One piece of work, to be used in a `with`. Each record carries it as `record.progress`."""

    def __init__(self, label: str) -> None:
        self.label, self.is_over = label, False
        self.share: float | None = None  # that is done, from 0 to 1, if the total is known
        self.detail, self._reported_at = "", -math.inf

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.is_over = True
        if self.detail:
            log.info("%s: over", self.label, extra={"progress": self})

    def report(self, detail: str, done: float, total: float | None) -> None:
        """Say how far the work has come. Calls in quick succession are reported only once."""
        self.detail, self.share = detail, done / total if total else None
        if (now := time.monotonic()) - self._reported_at >= SECONDS_BETWEEN_REPORTS:
            self._reported_at = now
            log.info("%s: %s", self.label, detail, extra={"progress": self})


def track(items: Iterable[Item], total: int | None, label: str) -> Iterator[Item]:
    """Pass the items through, and report how many are done and how long the rest will take."""
    with Progress(label) as progress:
        first_done_at = 0.0  # the first item often waits for a network to load
        for done, item in enumerate(items):
            detail = f"{done:,}/{total:,}" if total else f"{done:,} done"
            if done == 1:
                first_done_at = time.monotonic()
            elif done and total:
                pace = (time.monotonic() - first_done_at) / (done - 1)
                detail += f"  {duration(pace * (total - done))} left"
            progress.report(detail, done, total)
            yield item


def duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))
