"""Which kernels a graph is traced with. Outside these contexts they are the portable ones."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

from mbtool.nets.kernels.cpu import CpuKernels
from mbtool.nets.kernels.portable import PortableKernels
from mbtool.nets.kernels.xla import XlaKernels
from mbtool.process import runtime

_chosen: ContextVar[PortableKernels | None] = ContextVar("kernels", default=None)


def current() -> PortableKernels:
    return _chosen.get() or PortableKernels()


def for_this_device() -> AbstractContextManager[None]:
    """Choose the kernels for this device.

    Only a CPU gets the faster convolutions, since a GPU rounds matrix products too coarsely for
    them.
    """
    return _using(CpuKernels() if runtime.device_kind() == "CPU" else PortableKernels())


def for_xla(ways: int) -> AbstractContextManager[None]:
    return _using(XlaKernels(ways))


@contextmanager
def _using(kernels: PortableKernels) -> Iterator[None]:
    token = _chosen.set(kernels)
    try:
        yield
    finally:
        _chosen.reset(token)
