"""Waiting for a server, in a way that silence and signals can always end.

Libraries block without a timeout, in name look-ups and in native code. So the work goes to a thread
that nothing waits for at exit, and the main thread only watches it.
"""

import logging
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from mbtool.errors import UsageError
from mbtool.process.progress import Progress
from mbtool.process.threads import leave_if_abandoned

DOWNLOAD_PATIENCE_SECONDS = 30
SECONDS_BETWEEN_LOOKS = 0.5
WORTH_A_LINE = 100_000  # bytes

Result = TypeVar("Result")

log = logging.getLogger(__name__)


class Silence(Exception):
    """The wait was given up because nothing arrived. The message says for how long."""


class Arrivals:
    """The bytes that have arrived. The work adds to them."""

    def __init__(self) -> None:
        self.done, self.total, self.abandoned = 0, 0, False
        self.heard_at = time.monotonic()

    def add(self, count: int) -> None:
        if self.abandoned:
            raise Silence("no one is waiting any more")
        self.done += count
        self.heard_at = time.monotonic()

    def __str__(self) -> str:
        total = f" of {self.total / 1e6:,.1f}" if self.total else ""
        return f"{self.done / 1e6:,.1f}{total} MB"


def watched(work: Callable[[Arrivals], Result], patience: float, label: str = "") -> Result:
    """Return the work's result, or raise `Silence` once nothing has come for `patience` seconds."""
    arrivals, outcome = Arrivals(), Future[Result]()

    def run() -> None:
        try:
            outcome.set_result(work(arrivals))
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    try:
        with Progress(label) as progress:
            while not wait([outcome], min(SECONDS_BETWEEN_LOOKS, patience)).done:
                leave_if_abandoned()
                if time.monotonic() - arrivals.heard_at > patience:
                    after = f", after {arrivals}" if label else ""
                    raise Silence(f"nothing arrived for {patience:g} s{after}")
                if label:
                    progress.report(str(arrivals), arrivals.done, arrivals.total)
    finally:
        arrivals.abandoned = True
    result = outcome.result()
    if label and arrivals.done >= WORTH_A_LINE:
        log.info("%s: %s.", label, arrivals)
    return result


def patience_from(variable: str, default: float) -> float:
    text = os.environ.get(variable) or str(default)
    if not text.replace(".", "", 1).isdecimal() or not float(text):
        raise UsageError(f"{variable} is '{text}'.", "Set it to a number of seconds, or unset it.")
    return float(text)


def download_patience() -> float:
    return patience_from("MBTOOL_DOWNLOAD_SECONDS", DOWNLOAD_PATIENCE_SECONDS)
