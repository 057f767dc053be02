"""Working on several images at once, with one thread for each core."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Generic, TypeVar

from threadpoolctl import ThreadpoolController

from mbtool.process.stopping import command_was_stopped

Item = TypeVar("Item")
Result = TypeVar("Result")

# Native libraries set parts of themselves up on first use, behind locks of their own. A thread that
# lets go of the GIL there never gets it back from a second, which holds it and waits for that lock.
first_use = threading.RLock()


class FirstCallAlone(Generic[Item, Result]):
    """A native function for many threads. Its first call meets no other, nor any `first_use`."""

    def __init__(self, function: Callable[[Item], Result]) -> None:
        self._function, self._has_run = function, False

    def __call__(self, item: Item) -> Result:
        if not self._has_run:
            with first_use:
                if not self._has_run:
                    result = self._function(item)
                    self._has_run = True
                    return result
        return self._function(item)


class SharedSetting:
    """A setting of the whole process, which holds while any thread is within `held`.

    Threads that each made and undid it themselves could leave it in place for good.
    """

    def __init__(self, setting: Callable[[], AbstractContextManager[object]]) -> None:
        self._setting, self._undoing = setting, ExitStack()
        self._holders, self._counting = 0, threading.Lock()

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._counting:
            if not self._holders:
                self._undoing.enter_context(self._setting())
            self._holders += 1
        try:
            yield
        finally:
            with self._counting:
                self._holders -= 1
                if not self._holders:
                    self._undoing.close()


_pool_interrupted = ContextVar[threading.Event]("pool_interrupted")
_libraries = cache(ThreadpoolController)
# The threads of a matrix product would otherwise spin on cores that the other images need.
_plain_products = SharedSetting(lambda: _libraries().limit(limits=1, user_api="blas"))


@contextmanager
def thread_pool(count: int) -> Iterator[ThreadPoolExecutor]:
    """A pool that drops its waiting work when the block ends, and never holds up a signal."""
    interrupted = threading.Event()
    threads = ThreadPoolExecutor(count, initializer=_pool_interrupted.set, initargs=(interrupted,))
    try:
        yield threads
    except (KeyboardInterrupt, SystemExit):
        interrupted.set()
        raise
    finally:
        threads.shutdown(wait=not interrupted.is_set(), cancel_futures=True)


def leave_if_abandoned() -> None:
    """End this thread's work if no one waits for it. Signals reach only the main thread."""
    interrupted = _pool_interrupted.get(None)
    if command_was_stopped() or (interrupted and interrupted.is_set()):
        raise SystemExit


def in_threads(
    function: Callable[[Item], Result], items: Sequence[Item], count: int
) -> list[Result]:
    """The function's result for each item, in order, from up to `count` threads."""
    with _plain_products.held():
        if min(count, len(items)) < 2:
            return list(map(function, items))
        with thread_pool(count) as threads:
            return list(threads.map(function, items))
