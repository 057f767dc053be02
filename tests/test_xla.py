"""The path that a GPU takes, here on the CPU. tests/test_methods.py runs it for every method."""

import itertools
import json
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from mbtool.episode import EpisodeSettings
from mbtool.nets import convolution
from mbtool.nets.image_ops import crop
from mbtool.nets.randomness import Randomness
from mbtool.nets.target import for_xla
from mbtool.training import checkup
from mbtool.training.padding import BUCKETS, bucket_sizes, padded
from mbtool.training.replicas import Replicas
from mbtool.training.step import PhaseStep
from tests.tiny import EPISODES, SEED, mbtool, tiny_episode, tiny_method

IMAGES = np.random.default_rng(0).normal(size=(2, 7, 7, 3)).astype(np.float32)


@pytest.mark.parametrize(("side", "width", "stride"), [(7, 3, 1), (6, 3, 2), (7, 5, 2), (6, 1, 2)])
def test_the_compiled_convolution_and_pooling_are_tensorflows(side, width, stride):
    images = tf.constant(IMAGES[:, :side, :side])
    kernel = tf.constant(np.random.default_rng(1).normal(size=(width, width, 3, 4)), tf.float32)
    with for_xla(ways=2):
        found = convolution.max_pool(convolution.convolve(images, kernel, stride), 2)
    expected = tf.nn.max_pool2d(tf.nn.conv2d(images, kernel, stride, "SAME"), 2, 2, "SAME")
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_xla_draws_the_numbers_that_the_graph_draws():
    def draws(seed):
        random = Randomness(seed)
        return [random.uniform(2, 3), random.normal(3, 3), random.normal(), random.integers(4, 9)]

    with for_xla(ways=2):
        compiled = tf.function(draws, jit_compile=True)(SEED)
    for found, expected in zip(compiled, draws(SEED), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_the_compiled_crop_is_tensorflows():
    boxes = tf.constant([[0.1, 0.9, 0.7, 0.2], [0, 0, 0.99, 0.5]])
    with for_xla(ways=2):
        found = crop(tf.constant(IMAGES), boxes, 4)
    np.testing.assert_allclose(found, crop(IMAGES, boxes, 4), atol=1e-5)


@given(st.integers(2, 50), st.integers(1, 50), st.integers(0, 50))
def test_a_few_buckets_hold_every_support_set(ways, fewest, extra):
    sizes = bucket_sizes(EpisodeSettings(ways, (fewest, fewest + extra), 1))
    assert len(sizes) <= BUCKETS and sizes[-1] == ways * (fewest + extra)
    assert max(np.diff([ways * fewest, *sizes])) <= ways * extra / BUCKETS + 1


def test_compilations_are_bounded_by_the_buckets(monkeypatch):
    monkeypatch.setattr("mbtool.training.padding.BUCKETS", 2)
    method = tiny_method("protonet", "paper")
    step = PhaseStep(method, method.phases()[-1], Replicas(xla=True))
    for shots in itertools.combinations_with_replacement((1, 2, 3, 4), 3):
        assert step.run(tiny_episode(shots), SEED, 0.5)[1]
    assert step.gradient.compiled.experimental_get_tracing_count() == 2


@pytest.mark.parametrize(("kind", "tasks"), [("images", 1), ("photos", 2)])
def test_every_phase_compiles_with_its_augmentation_and_tasks(kind, tasks, unoptimised):
    method = tiny_method("protonet", "tuned", {"training.tasks_per_step": tasks}, kind)
    for phase in method.phases():
        episode = tiny_episode(phase.episodes.shots[:1] * 3, phase.episodes.queries)
        if phase.tasks > 1:
            episode = tf.nest.map_structure(lambda each: tf.stack([each, each]), episode)
        assert PhaseStep(method, phase, Replicas(xla=True)).run(episode, SEED, 0.5)[1]


def test_tasks_as_one_batch_under_xla_give_the_graphs_mean_gradient(unoptimised):
    method = tiny_method("maml", "paper", {"training.tasks_per_step": 2, "inner.steps": 1})
    tasks = tf.nest.map_structure(
        lambda *each: tf.stack(each), tiny_episode(), tiny_episode(seed=1)
    )

    def gradients(episodes, xla):
        step = PhaseStep(method, method.phases()[-1], Replicas(xla=xla))
        return tf.nest.flatten(
            tf.function(step.mean_over_tasks, autograph=False)(episodes, SEED, 0.5)
        )

    longer = padded(tasks, EPISODES)
    assert longer.support.targets.shape == (2, 8)
    for found, expected in zip(gradients(longer, True), gradients(tasks, False), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_doctor_passes_and_notices_a_wrong_gradient(monkeypatch):
    findings = json.loads(mbtool("doctor", "--json").stdout)
    assert findings["gradient_error"] < 1e-3 or findings["gpus"]
    assert [check["passed"] for check in findings["checks"]] == [True] * 5
    assert findings["versions"]["tensorflow"] == tf.__version__

    def without_gradient(maps, size, pool=convolution.max_pool):
        return (
            tf.stop_gradient(pool(maps, size)) if convolution.is_compiling() else pool(maps, size)
        )

    monkeypatch.setattr("mbtool.nets.convolution.max_pool", without_gradient)
    assert "--no-xla" in mbtool("doctor", exit_code=1).stderr


def test_doctor_names_a_graph_that_the_device_cannot_run(monkeypatch):
    def unsupported():
        raise tf.errors.UnknownError(None, None, "CUDNN_STATUS_ARCH_MISMATCH")

    checks = SimpleNamespace(by_name={"training with XLA": lambda: 0.0, "predict": unsupported})
    monkeypatch.setattr(checkup, "DeviceChecks", lambda: checks)
    refused = mbtool("doctor", exit_code=1)
    assert (
        "ARCH_MISMATCH" in refused.stdout and "failed: predict.\nUse --device cpu" in refused.stderr
    )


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
