"""Running a converted encoder: by OpenVINO on a CPU that has bfloat16, and otherwise by LiteRT."""

import importlib.util
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from queue import LifoQueue
from typing import Any

import numpy as np

from mbtool.encoders import checksums
from mbtool.errors import UsageError
from mbtool.io.files import atomic_file, digest
from mbtool.process import runtime
from mbtool.process.threads import FirstCallAlone, first_use, thread_pool

FLOAT32, BFLOAT16 = "float32", "bfloat16"
LARGEST_COPIED = 120_000_000  # bytes: each of LiteRT's copies holds the weights again
# OpenVINO's converter sends a usage event as it is imported, and its runtime does not need it.
OPENVINO_CONVERTER = "openvino.tools.ovc"
COMPILED_FOLDER = "compiled"

Copy = Callable[[np.ndarray], np.ndarray]  # from [1, size, size, 3] to [1, outputs]


class Engine:
    """Several copies of an encoder, each on its own image: threads within one copy often wait."""

    def __init__(self, copies: Sequence[Copy]) -> None:
        self._count, self._free = len(copies), LifoQueue[Copy]()
        for each in copies:
            self._free.put(each)
        self._encode = FirstCallAlone(self._through)

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        if len(pixels) == 1:
            return self._encode(pixels[0])
        with thread_pool(self._count) as threads:
            return np.concatenate(list(threads.map(self._encode, pixels)))

    def _through(self, image: np.ndarray) -> np.ndarray:
        copy = self._free.get()
        try:
            # A fresh array, since another layout would take a path that no first call has set up.
            return copy(np.array(image[None], order="C"))
        finally:
            self._free.put(copy)


def cpu_precision() -> str:
    """The precision of encoders on this CPU: bfloat16 if it has it, unless the user chooses."""
    with first_use:
        return BFLOAT16 if _precision_asked() == BFLOAT16 and _has_bfloat16() else FLOAT32


def kind_of_arithmetic() -> str:
    """A name that differs wherever `cpu_precision` may, and that needs no runtime to be loaded."""
    if _precision_asked() == FLOAT32:
        return FLOAT32
    return digest(np.show_config(mode="dicts")["SIMD Extensions"].get("found"))


def _precision_asked() -> str:
    asked = os.environ.get("MBTOOL_PRECISION") or BFLOAT16
    if asked not in (FLOAT32, BFLOAT16):
        cause = f"MBTOOL_PRECISION is '{asked}'."
        raise UsageError(cause, f"Set it to {FLOAT32}, or leave it unset for the fastest.")
    return asked


def opened(path: Path, precision: str) -> Engine | None:
    """An engine for the converted encoder at this path, or None if that cannot be run."""
    try:
        with first_use:
            return Engine(_in_openvino(path) if precision == BFLOAT16 else _in_litert(path))
    except (OSError, ValueError, RuntimeError):
        return None


def _in_litert(path: Path) -> list[Copy]:
    from ai_edge_litert.interpreter import Interpreter

    def through(interpreter: Interpreter, image: np.ndarray) -> np.ndarray:
        (given,), (taken,) = interpreter.get_input_details(), interpreter.get_output_details()
        interpreter.allocate_tensors()  # which does its work only once
        interpreter.set_tensor(given["index"], image)
        interpreter.invoke()
        return np.asarray(interpreter.get_tensor(taken["index"]))

    cores = runtime.cores()
    count = min(cores, 2) if path.stat().st_size <= LARGEST_COPIED else 1
    copies = [Interpreter(str(path), num_threads=cores // count) for _ in range(count)]
    with runtime.without_banners():
        copies[-1].allocate_tensors()
    return [partial(through, each) for each in copies]


def _in_openvino(path: Path) -> list[Copy]:
    def through(request: Any, _mapped: np.ndarray | None, image: np.ndarray) -> np.ndarray:
        return np.asarray(request.infer([image])[0])

    settings = {
        "INFERENCE_PRECISION_HINT": "bf16",
        "INFERENCE_NUM_THREADS": runtime.cores(),
        "NUM_STREAMS": runtime.cores(),
        "ENABLE_CPU_PINNING": False,
    }
    compiled = _compiled_path(path, settings)
    model, mapped = _imported(compiled, settings) or (_compiled(path, settings, compiled), None)
    # Each copy holds on to the mapped file, from which the model reads its weights.
    return [partial(through, model.create_infer_request(), mapped) for _ in range(runtime.cores())]


def _compiled_path(path: Path, settings: dict[str, Any]) -> Path:
    """Where the compiled encoder is kept. OpenVINO's own cache would not notice damage."""
    core = _openvino()
    processor = [
        core.get_property("CPU", x) for x in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")
    ]
    version = core.get_versions("CPU")["CPU"].build_number
    name = digest(path.name, checksums.stored_checksum(path), settings, processor, version)
    return path.parent / COMPILED_FOLDER / f"{name}.blob"


def _imported(compiled: Path, settings: dict[str, Any]) -> tuple[Any, np.ndarray] | None:
    if not checksums.is_sound(compiled):
        return None
    core = _openvino()
    from openvino import Tensor  # only now, or it would load its telemetry

    try:
        mapped = np.memmap(compiled, np.uint8, "c")[: -checksums.LENGTH]
        return core.import_model(Tensor(mapped, shared_memory=True), "CPU", settings), mapped
    except (OSError, RuntimeError):
        return None


def _compiled(path: Path, settings: dict[str, Any], kept_at: Path) -> Any:
    model = _openvino().compile_model(str(path), "CPU", settings)
    with suppress(OSError), atomic_file(kept_at, sources=()) as draft, draft.open("wb") as file:
        content = model.export_model().getbuffer()
        file.writelines([content, checksums.checksum_of(content)])
    return model


@cache
def _has_bfloat16() -> bool:
    """Whether OpenVINO itself chooses bfloat16. It also lists it where it would only emulate it."""
    if not importlib.util.find_spec("openvino"):  # it is installed only on x86
        return False
    chosen = _openvino().get_property("CPU", "INFERENCE_PRECISION_HINT")
    return bool(chosen.get_type_name() == "bf16")


@cache
def _openvino() -> Any:
    """OpenVINO's core, loaded without its telemetry."""
    modules: dict[str, Any] = sys.modules
    modules.setdefault(OPENVINO_CONVERTER, None)  # which makes its import fail, as OpenVINO allows
    try:
        import openvino
    finally:
        if modules[OPENVINO_CONVERTER] is None:
            del modules[OPENVINO_CONVERTER]
    return openvino.Core()
