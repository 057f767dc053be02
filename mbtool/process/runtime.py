"""Start TensorFlow quietly, and set up for speed. Call before anything else imports it."""

import atexit
import contextlib
import ctypes
import functools
import gc
import math
import os
import platform
import shutil
import sys
import tempfile
import threading
import warnings
from collections.abc import Iterator
from pathlib import Path

from mbtool.errors import UsageError
from mbtool.process.devices import DeviceRequest
from mbtool.process.threads import SharedSetting

# From glibc's malloc.h.
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
CGROUP = Path("/sys/fs/cgroup")

_requested = DeviceRequest()
_owns_process = False


def configure() -> None:
    """Set what TensorFlow reads on import, without importing it."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    os.environ["KERAS_BACKEND"] = "tensorflow"
    if (quota := _cpu_quota()) and quota == cores():  # the libraries would count the host's cores
        for name in ("OMP_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"):
            os.environ.setdefault(name, str(quota))
        if "numpy" in sys.modules:
            from threadpoolctl import threadpool_limits

            threadpool_limits(quota)
    if platform.machine().lower() in ("x86_64", "amd64"):
        # Off by default on many processors, where it makes convolutions up to twice as fast.
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    if platform.libc_ver()[0] == "glibc":
        # Keep freed activations for the next step, which otherwise pays to fault them in again.
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_THRESHOLD, 1 << 28)
        libc.mallopt(M_TRIM_THRESHOLD, 1 << 29)


@functools.cache
def take_over_process() -> None:
    """Tune the whole process for speed. Never call this in a program that imports mbtool."""
    global _owns_process
    _owns_process = True
    configure()
    gc.set_threshold(200_000)  # importing and tracing make millions of objects, and little garbage
    atexit.register(gc.freeze)


def without_banners() -> contextlib.AbstractContextManager[None]:
    """A context that hides C libraries' banners, only in mbtool's own process."""
    return _silence.held() if _owns_process else contextlib.nullcontext()


def cores() -> int:
    """The number of cores to use: $OMP_NUM_THREADS, or else all that this process may use."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    there = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return (int(asked) if asked.isdecimal() else 0) or min(there or 1, _cpu_quota() or sys.maxsize)


def _cpu_quota() -> int | None:
    """The container's CPU quota in cores, from cgroups 2 or 1, or None if there is none."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with contextlib.suppress(OSError, ValueError):  # no such file, or a quota of "max"
            quota, period = map(int, " ".join((CGROUP / x).read_text() for x in names).split())
            return math.ceil(quota / period) if quota > 0 else None
    return None


def end_with_parent() -> None:
    """Exit when the parent ends or is killed. Stdin must be a pipe that the parent holds open."""

    def wait() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


def has_gpu() -> bool:
    """Whether a GPU can be used. TensorFlow is loaded to ask only if there may be one."""
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    may_have = _requested.kind != "CPU" and not is_hidden and shutil.which("nvidia-smi")
    if not (may_have or _requested.kind == "GPU"):
        return False
    load_tensorflow()
    return device_kind() == "GPU"


def request_devices(request: DeviceRequest) -> None:
    """Record which devices to use. The request takes effect when TensorFlow is first loaded."""
    global _requested
    _requested = request


def load_tensorflow() -> None:
    with starting_tensorflow():
        pass


@contextlib.contextmanager
def starting_tensorflow() -> Iterator[None]:
    """Start TensorFlow with its banners hidden. The block runs before any operation does."""
    if "tensorflow" not in sys.modules:
        configure()
    with _stderr_discarded(), warnings.catch_warnings(action="ignore"):
        import tensorflow as tf

        tf.get_logger().setLevel("ERROR")
        _choose_devices(_requested)
        yield
        tf.config.list_logical_devices()


def device_kind() -> str:
    import tensorflow as tf

    return "GPU" if tf.config.list_logical_devices("GPU") else "CPU"


def device_names() -> list[str]:
    import tensorflow as tf

    return [device.name for device in tf.config.list_logical_devices(device_kind())]


@functools.cache  # TensorFlow takes these settings only before its first operation
def _choose_devices(request: DeviceRequest) -> None:
    import tensorflow as tf

    gpus, numbers = tf.config.list_physical_devices("GPU"), request.numbers
    if request.kind == "GPU" and max(numbers or [0]) >= len(gpus):
        raise UsageError(
            f"--device asks for a GPU that is not there: TensorFlow sees {len(gpus)}.",
            "`mbtool doctor` says why. Without --device, mbtool takes what there is.",
        )
    if request.deterministic:
        tf.config.experimental.enable_op_determinism()
    if gpus:
        chosen = [gpus[number] for number in numbers or range(len(gpus))]
        with contextlib.suppress(RuntimeError):  # a program of the user's has started it already
            tf.config.set_visible_devices([] if request.kind == "CPU" else chosen, "GPU")
    if request.kind == "CPU" and numbers and len(numbers) > 1:
        parts = [tf.config.LogicalDeviceConfiguration() for _ in numbers]
        tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], parts)


@contextlib.contextmanager
def _stderr_discarded() -> Iterator[None]:
    sys.stderr.flush()
    original = os.dup(2)
    with tempfile.TemporaryFile() as sink:
        os.dup2(sink.fileno(), 2)
        try:
            yield
        finally:
            sys.stderr.flush()
            os.dup2(original, 2)
            os.close(original)


_silence = SharedSetting(_stderr_discarded)
