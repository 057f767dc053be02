"""Put off SIGINT and SIGTERM until the work is safe."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

from mbtool.process.stopping import patient_for

LONGEST_STEP_SECONDS = 30  # a step is one native call, which looks the same when it is stuck


@contextmanager
def deferred_stop() -> Iterator[list[int]]:
    """Yields the signals received so far, and raises the first again on the way out."""
    received: list[int] = []
    previous = {
        number: signal.signal(number, lambda number, _frame: received.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
        if signal.getsignal(number) != signal.SIG_IGN  # a background job ignores SIGINT
    }
    try:
        with patient_for(LONGEST_STEP_SECONDS):
            yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
    if received:
        signal.raise_signal(received[0])
