"""`doctor`, and devices that are missing."""

import json
from types import SimpleNamespace

import pytest
import tensorflow as tf

from mbtool.encoders.engines import Engine
from mbtool.maintenance import checkup, device_checks
from mbtool.nets.kernels.xla import XlaKernels
from mbtool.process import runtime
from tests.tiny import mbtool


def test_doctor_passes():
    findings = json.loads(mbtool("doctor", "--json").stdout)
    assert findings["gradient_error"] < 1e-3 or findings["gpus"]
    assert [check["passed"] for check in findings["checks"]] == [True] * 6
    assert findings["versions"]["tensorflow"] == tf.__version__


@pytest.mark.slow
def test_doctor_notices_a_wrong_gradient(monkeypatch):
    def without_gradient(self, maps, size, pool=XlaKernels.max_pool):
        return tf.stop_gradient(pool(self, maps, size))

    monkeypatch.setattr(XlaKernels, "max_pool", without_gradient)
    assert "--no-xla" in mbtool("doctor", exit_code=1).stderr


def test_doctor_notices_a_wrong_encoder(monkeypatch):
    through = Engine._through
    monkeypatch.setattr(Engine, "_through", lambda *given: through(*given)[:, ::-1])
    assert device_checks._encoder() > checkup.TOLERANCE


def test_the_deterministic_mode_reaches_tensorflow(monkeypatch):
    calls = []
    monkeypatch.setattr(tf.config.experimental, "enable_op_determinism", lambda: calls.append(1))
    mbtool("list", "--deterministic")
    runtime.load_tensorflow()
    assert calls == [1]


@pytest.mark.parametrize(("device", "remedy"), [("GPU", "Use --device cpu"), ("CPU", "Install")])
def test_doctor_names_a_graph_that_the_device_cannot_run(monkeypatch, device, remedy):
    def unsupported():
        raise tf.errors.UnknownError(None, None, "CUDNN_STATUS_ARCH_MISMATCH")

    checks = SimpleNamespace(by_name={"training with XLA": lambda: 0.0, "predict": unsupported})
    monkeypatch.setattr(checkup, "DeviceChecks", lambda: checks)
    monkeypatch.setattr(runtime, "device_kind", lambda: device)
    refused = mbtool("doctor", exit_code=1)
    assert "ARCH_MISMATCH" in refused.stdout and f"failed: predict.\n{remedy}" in refused.stderr


@pytest.mark.parametrize(
    ("driver", "visible", "reason"),
    [
        (None, "0", "No NVIDIA driver"),
        ("echo 'Driver/library version mismatch'; exit 18", "0", "version mismatch"),
        ("echo 'GPU 0: a card'", "", "hides every GPU"),
    ],
)
def test_doctor_says_why_there_is_no_gpu(driver, visible, reason, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    if driver:
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{driver}\n")
        (tmp_path / "nvidia-smi").chmod(0o755)
    assert reason in checkup.why_no_gpu()


@pytest.mark.parametrize(("device", "message"), [("gpu:99", "doctor"), ("tpu", "gpu:all")])
def test_a_device_that_is_not_there_is_refused(workspace, device, message):
    assert message in mbtool("train", "taml", "--device", device, exit_code=2).stderr
    assert not workspace.run_names()
