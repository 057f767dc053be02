"""What this installation has, why it sees no GPU, and whether its device computes correctly."""

import os
import platform
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from importlib import metadata

import tensorflow as tf

from mbtool import __version__
from mbtool.maintenance.device_checks import DeviceChecks
from mbtool.process import runtime

LIBRARIES = ("tensorflow", "keras", "tensorflow-probability", "tensorflow-datasets")
# This allows for recent GPUs, which multiply with only ten bits of mantissa. A faulty operation
# gives a far larger error.
TOLERANCE = 0.02


@dataclass(frozen=True)
class Check:
    name: str
    error: float | None  # the device's relative error against the CPU
    failure: str | None  # the error message, if the check could not run
    passed: bool


@dataclass(frozen=True)
class Checkup:
    versions: dict[str, str]
    platform: str
    cores: int | None
    gpus: list[str]
    why_no_gpu: str | None
    device: str
    # The relative error of XLA's gradient on the device, against the CPU's without XLA.
    gradient_error: float | None
    checks: list[Check]
    passed: bool


def check_installation() -> Checkup:
    gpus = [
        tf.config.experimental.get_device_details(gpu).get("device_name", gpu.name)
        for gpu in tf.config.list_physical_devices("GPU")
    ]
    checks = [_checked(name, check) for name, check in DeviceChecks().by_name.items()]
    return Checkup(
        versions={"mbtool": __version__, "python": platform.python_version()}
        | {name: metadata.version(name) for name in LIBRARIES},
        platform=platform.platform(),
        cores=runtime.cores(),
        gpus=gpus,
        why_no_gpu=None if gpus else why_no_gpu(),
        device=runtime.device_kind(),
        gradient_error=checks[0].error,
        checks=checks,
        passed=all(check.passed for check in checks),
    )


def why_no_gpu() -> str:
    if platform.system() != "Linux":
        return "TensorFlow uses NVIDIA GPUs on Linux alone. On Windows, install mbtool in WSL 2."
    if not (tool := shutil.which("nvidia-smi")):
        return "No NVIDIA driver is installed, or this container was started without its GPUs."
    listing = subprocess.run([tool, "-L"], capture_output=True, text=True, timeout=30, check=False)
    if listing.returncode or "GPU" not in listing.stdout:
        return f"The NVIDIA driver reports no GPU: {(listing.stdout + listing.stderr).strip()}"
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) in ("", "-1"):
        return f"CUDA_VISIBLE_DEVICES is '{visible}', which hides every GPU. Unset it."
    if not tf.test.is_built_with_cuda():
        return "This build of TensorFlow has no CUDA. Install `tensorflow[and-cuda]`."
    if not any(each.name.startswith("nvidia-cudnn") for each in metadata.distributions()):
        return "The CUDA libraries are missing. Install `tensorflow[and-cuda]`."
    return (
        "The driver sees a GPU, but TensorFlow's CUDA libraries did not load; the driver may be "
        "too old for them. `TF_CPP_MAX_VLOG_LEVEL=1 python -c 'import tensorflow as tf; "
        "tf.config.list_physical_devices()'` names the library."
    )


def _checked(name: str, check: Callable[[], float]) -> Check:
    try:
        error = check()
    except tf.errors.OpError as failure:  # such as a cuDNN that does not know this card
        return Check(name, None, " ".join(failure.message.split())[-300:], passed=False)
    return Check(name, error, None, passed=error < TOLERANCE)
