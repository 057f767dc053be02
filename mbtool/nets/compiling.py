"""Whether a graph is being traced for XLA, which needs every shape fixed.

A support set is then padded, with copies of its own images under the label PADDING.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

PADDING = -1  # one-hot, it is a row of zeros: in no class, and so in no class's sum and no loss

_ways: ContextVar[int | None] = ContextVar("ways", default=None)


@contextmanager
def for_xla(ways: int) -> Iterator[None]:
    """Otherwise the number of ways is read from the labels, whose values XLA cannot know."""
    token = _ways.set(ways)
    try:
        yield
    finally:
        _ways.reset(token)


def fixed_ways() -> int | None:
    return _ways.get()


def is_compiling() -> bool:
    return _ways.get() is not None
