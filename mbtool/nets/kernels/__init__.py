"""The few operations whose best form depends on what a graph will run on.

`PortableKernels` defines them, and runs anywhere. `CpuKernels` and `XlaKernels` replace some with
forms that give the same results. Code takes each operation from `current()`.
"""

from mbtool.nets.kernels.choice import current, for_this_device, for_xla
from mbtool.nets.kernels.maps import Maps
from mbtool.nets.kernels.portable import Layer
from mbtool.nets.kernels.xla import PADDING

__all__ = ["PADDING", "Layer", "Maps", "current", "for_this_device", "for_xla"]
