"""What each framework's process does: compute one case's meta-gradient, as often as it is asked.

A case is an .npz file: one episode, the weights by name, and the sizes below.
"""

import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

BLOCKS = [f"net/block{index}" for index in range(4)]
INNER_STEPS, STEP_SIZE, NORM_EPSILON = 5, 0.01, 1e-3

Step = Callable[[], dict[str, np.ndarray]]


class Case(NamedTuple):
    weights: dict[str, np.ndarray]  # kernels are [height, width, in, out]
    episode: list[np.ndarray]  # support images and labels, then the queries'; channels last
    stride: int  # 2, or 1 with max-pooling


def serve(build: Callable[..., Step]) -> None:
    """Arguments: the case, where its gradients go, and any words for `build`."""
    case_path, gradients_path, *words = sys.argv[1:]
    arrays: dict[str, Any] = dict(np.load(case_path))
    episode = [arrays.pop(f"arr_{index}") for index in range(4)]
    stride = int(arrays.pop("stride"))
    step = build(Case(arrays, episode, stride), *words)
    print(_timed(lambda: np.savez(Path(gradients_path), **step())), flush=True)
    for request in sys.stdin:
        wants_memory = request.strip() == "memory"
        usage = resource.getrusage(resource.RUSAGE_SELF)
        print(usage.ru_maxrss / 2**20 if wants_memory else _timed(step), flush=True)


def _timed(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start
