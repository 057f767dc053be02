"""A tiny process that kills its command if Python there no longer runs after SIGINT or SIGTERM.

The interpreter writes the number of each signal to our stdin, from C, even while native code holds
the GIL. `stopping.py` starts this file by its path, so it imports nothing of mbtool.
"""

import os
import select
import signal
import sys

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
STDIN, STDOUT, STDERR = range(3)


def watch(command: int, patience: float) -> None:
    """Pass each stop signal back on stdout. From the first on, any signal is a sign of life."""
    for number in STOP_SIGNALS:  # a service manager sends them to every process
        signal.signal(number, signal.SIG_IGN)
    timeout = None
    while select.select([STDIN], [], [], timeout)[0]:
        if not (numbers := os.read(STDIN, 64)):
            return
        if stops := bytes(each for each in numbers if each in STOP_SIGNALS):
            os.write(STDOUT, stops)
            timeout = patience
    if os.getppid() == command:
        os.kill(command, signal.SIGKILL)
        os.write(STDERR, b"\nmbtool did not respond to the signal, and was killed.\n")


if __name__ == "__main__":
    try:  # noqa: SIM105 (importing contextlib would slow every start)
        watch(int(sys.argv[1]), float(sys.argv[2]))
    except OSError:  # the command has just ended
        pass
