"""Making sure that SIGINT and SIGTERM end a command, even if native code is stuck.

A command cleans up in its own handlers, which Python runs only in the main thread. So after a
signal, a guard thread keeps pinging that thread, and exits for it if it no longer answers. If
native code holds the GIL, the guard cannot run either. Its pings then cease, and the process in
`watchdog.py` kills the command.
"""

import atexit
import math
import os
import select
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

PATIENCE_SECONDS = 5.0  # with a main thread that does not answer
THREADS_SECONDS = 2.0  # for other threads, once the command itself is over
LONGEST_SECONDS = 120.0  # for a command that answers, and yet never ends
SECONDS_BETWEEN_PINGS = 0.2
WATCHDOG = Path(__file__).with_name("watchdog.py")

_granted_seconds = 0.0
_over_at = math.inf
_signalled = threading.Event()


@contextmanager
def ending_on_signals() -> Iterator[None]:
    """Guard the process in which the block is the command. Never use this in a user's program."""
    global _over_at
    if os.name == "posix" and threading.current_thread() is threading.main_thread():
        with suppress(OSError):  # a command can still work where no process can be started
            _start_guard()
    _over_at = math.inf
    try:
        yield
    finally:
        _over_at = time.monotonic()


@contextmanager
def patient_for(seconds: float) -> Iterator[None]:
    """Allow the main thread this long in native code after a signal, until a second Ctrl+C."""
    global _granted_seconds
    before, _granted_seconds = _granted_seconds, seconds
    try:
        yield
    finally:
        _granted_seconds = before


def command_was_stopped() -> bool:
    """Whether a signal came, and the main thread has since left the command."""
    return _signalled.is_set() and _over_at < math.inf


@cache
def _start_guard() -> None:
    _Guard().start()


class _Guard(threading.Thread):
    def __init__(self) -> None:
        super().__init__(name="guard", daemon=True)
        self._signals, self._answered_at = b"", 0.0
        self._watchdog = subprocess.Popen(
            [sys.executable, "-I", "-S", WATCHDOG, str(os.getpid()), str(PATIENCE_SECONDS)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        assert self._watchdog.stdin and self._watchdog.stdout
        wakeups, self._reports = self._watchdog.stdin.fileno(), self._watchdog.stdout.fileno()
        os.set_blocking(wakeups, False)
        signal.set_wakeup_fd(wakeups, warn_on_full_buffer=False)
        os.register_at_fork(after_in_child=lambda: signal.set_wakeup_fd(-1))
        # The ping is SIGURG, which is harmless even once the interpreter has dropped its handlers.
        signal.signal(signal.SIGURG, self._answer)
        atexit.register(self._dismiss_watchdog)

    def run(self) -> None:
        self._signals = os.read(self._reports, 64)
        if not self._signals:
            return
        _signalled.set()
        signalled_at = self._answered_at = time.monotonic()
        while not self._is_stuck(signalled_at):
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGURG)
            time.sleep(SECONDS_BETWEEN_PINGS)
            if select.select([self._reports], [], [], 0)[0]:
                self._signals += os.read(self._reports, 64)
        with suppress(OSError):
            os.write(2, b"\nmbtool stopped without waiting for work that did not respond.\n")
        atexit._run_exitfuncs()  # for temporary folders. If one hangs, the watchdog steps in.
        os._exit(128 + self._signals[0])

    def _is_stuck(self, signalled_at: float) -> bool:
        now, is_urged = time.monotonic(), self._signals.count(signal.SIGINT) > 1
        patience = PATIENCE_SECONDS if is_urged else max(PATIENCE_SECONDS, _granted_seconds)
        is_held_up = sum(not each.daemon for each in threading.enumerate()) > 1
        return (
            now - self._answered_at > patience
            or (is_held_up and now - max(_over_at, signalled_at) > THREADS_SECONDS)
            or now - signalled_at > LONGEST_SECONDS
        )

    def _answer(self, *_: object) -> None:
        self._answered_at = time.monotonic()

    def _dismiss_watchdog(self) -> None:
        """Leave no orphan after an ordinary end, since a container may have no one to reap it."""
        if not self._signals:
            signal.set_wakeup_fd(-1)
            self._watchdog.kill()
            self._watchdog.wait()
