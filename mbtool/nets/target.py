"""What a graph is being traced for. Outside these contexts it runs anywhere, and can be exported.

XLA needs every shape fixed. A support set is then padded, with copies of its own images under the
label PADDING.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from mbtool import runtime

PADDING = -1  # one-hot, it is a row of zeros: in no class, and so in no class's sum and no loss


class Target(NamedTuple):
    cpu: bool = False
    xla_ways: int | None = None


_current: ContextVar[Target | None] = ContextVar("target", default=None)


def for_this_device() -> AbstractContextManager[None]:
    """A CPU gets faster convolutions, which the rounding of a GPU's matrix products would ruin."""
    return _tracing_for(Target(cpu=runtime.device_kind() == "CPU"))


def for_xla(ways: int) -> AbstractContextManager[None]:
    """Otherwise the number of ways is read from the labels, whose values XLA cannot know."""
    return _tracing_for(Target(xla_ways=ways))


def target() -> Target:
    return _current.get() or Target()


def is_compiling() -> bool:
    return target().xla_ways is not None


@contextmanager
def _tracing_for(new: Target) -> Iterator[None]:
    token = _current.set(new)
    try:
        yield
    finally:
        _current.reset(token)
