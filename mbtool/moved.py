"""Modules that plug-ins of release 1 import, and that have moved. Their old paths work too."""

import importlib
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

_BASE = (
    "adaptive", "contract", "distortions", "gaussians", "inner_loop", "likelihoods",
    "task_temperature", "tracing", "warm_start",
)  # fmt: skip
_BASELINES = ("abml", "maml", "meta_sgd", "mt_net", "platipus", "protonet", "reptile")
MOVED = {
    **{f"mbtool.methods.{name}": f"mbtool.methods.base.{name}" for name in _BASE},
    **{f"mbtool.methods.{name}": f"mbtool.methods.baselines.{name}" for name in _BASELINES},
    "mbtool.methods.balancing": "mbtool.methods.taml.inference_network",
    "mbtool.methods.implicit": "mbtool.methods.simba.implicit",
    "mbtool.nets.convnet": "mbtool.nets.backbones.convnet",
}


class MovedModules(MetaPathFinder, Loader):
    def find_spec(self, fullname: str, *_where: object, **_how: object) -> ModuleSpec | None:
        return ModuleSpec(fullname, self) if fullname in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(MOVED[module.__name__])
