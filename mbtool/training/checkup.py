"""What this installation has, why it sees no GPU, and whether its device computes correctly."""

import os
import platform
import shutil
import subprocess
from dataclasses import dataclass
from importlib import metadata

import numpy as np
import tensorflow as tf

from mbtool import __version__, runtime
from mbtool.episode import Episode, EpisodeSettings, Examples, InputFormat
from mbtool.methods import build_method, preset_for
from mbtool.methods.tracing import seed_for
from mbtool.settings.overrides import override
from mbtool.training.padding import padded
from mbtool.training.replicas import Replicas
from mbtool.training.step import PhaseStep

LIBRARIES = ("tensorflow", "keras", "tensorflow-probability", "tensorflow-datasets", "keras-hub")
TOLERANCE = 0.02  # recent GPUs multiply with ten bits of mantissa; a wrong operation is far off


@dataclass(frozen=True)
class Checkup:
    versions: dict[str, str]
    platform: str
    cores: int | None
    gpus: list[str]
    why_no_gpu: str | None
    device: str
    gradient_error: float  # of XLA on the device, relative to the plain graph on the CPU
    passed: bool


def check_installation() -> Checkup:
    gpus = [
        tf.config.experimental.get_device_details(gpu).get("device_name", gpu.name)
        for gpu in tf.config.list_physical_devices("GPU")
    ]
    error = _gradient_error()
    return Checkup(
        versions={"mbtool": __version__, "python": platform.python_version()}
        | {name: metadata.version(name) for name in LIBRARIES},
        platform=platform.platform(),
        cores=os.cpu_count(),
        gpus=gpus,
        why_no_gpu=None if gpus else why_no_gpu(),
        device=runtime.device_kind(),
        gradient_error=error,
        passed=error < TOLERANCE,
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


def _gradient_error() -> float:
    """One second-order gradient of MAML, through convolution, pooling and padding."""
    inputs, episodes = InputFormat(14, 1, drawings=True), EpisodeSettings(3, (1, 5), 2)
    changes = {"network.blocks": [{"channels": 8}] * 2, "inner.steps": 2}
    recipe = override(preset_for("maml", "paper", "images"), changes)
    method, rng = build_method("maml", recipe, inputs, episodes, seed=0), np.random.RandomState(0)
    episode = Episode(
        *(
            Examples(
                rng.rand(sum(counts), *inputs.shape).astype("f4"),
                np.arange(3, dtype="i4").repeat(counts),
            )
            for counts in ((1, 5, 2), (2, 2, 2))
        )
    )

    def gradient(episode: Episode, xla: bool) -> np.ndarray:
        step = PhaseStep(method, method.phases()[-1], Replicas(xla=xla))
        arguments = tf.nest.map_structure(tf.constant, (episode, seed_for(0, 0), 0.0))
        outcome = tf.function(step.mean_over_tasks, autograph=False)(*arguments)
        return np.concatenate([np.ravel(each) for each in tf.nest.flatten(outcome.gradients)])

    with tf.device("CPU"):
        expected = gradient(episode, xla=False)
    found = gradient(padded(episode, episodes), xla=True)
    return float(np.linalg.norm(found - expected) / np.linalg.norm(expected))
