"""Check and time the steps that `export_steps.py` wrote. It needs only JAX and NumPy.

    python benchmarks/gpu/check_steps.py FOLDER

It prints a line of JSON for each, and exits with 1 if any disagrees with the CPU.
"""

import json
import statistics
import sys
import time
from pathlib import Path

import jax
import numpy as np
from jaxlib import xla_client

TOLERANCE = 0.02  # as in `mbtool doctor`: recent GPUs multiply with ten bits of mantissa
TIMED_CALLS = 10


def check(program: Path, device: jax.Device) -> dict[str, object]:
    stored = np.load(program.with_suffix(".npz"))
    arguments = [jax.device_put(stored[f"arr_{n}"], device) for n in range(len(stored.files) - 1)]
    start = time.perf_counter()
    devices = xla_client.DeviceList((device,))
    step = device.client.compile_and_load(program.read_text(), devices, xla_client.CompileOptions())
    compile_seconds, seconds = time.perf_counter() - start, []
    for _ in range(1 + TIMED_CALLS):
        start = time.perf_counter()
        (found,) = jax.block_until_ready(step.execute(arguments))
        seconds.append(time.perf_counter() - start)
    error = np.linalg.norm(found - stored["expected"]) / np.linalg.norm(stored["expected"])
    return {
        "step": program.stem,
        "device": device.device_kind,
        "error": float(error),
        "passed": bool(error < TOLERANCE),
        "compile_seconds": compile_seconds,
        "milliseconds": 1000 * statistics.median(seconds[1:]),
    }


def main(folder: Path) -> bool:
    jax.config.update("jax_enable_x64", True)  # the seeds have 64 bits
    passed = []
    for program in sorted(folder.glob("*.mlir")):
        report = check(program, jax.devices()[0])
        print(json.dumps(report), flush=True)
        passed.append(report["passed"])
    return bool(passed) and all(passed)


if __name__ == "__main__":
    sys.exit(0 if main(Path(sys.argv[1])) else 1)
