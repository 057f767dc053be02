"""The head in NumPy and in TensorFlow, and what a classifier promises whatever its head."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import keras
import numpy as np
import pytest
import tensorflow as tf

from mbtool.episode import Examples
from mbtool.head import answering
from mbtool.inference import MbtoolError, load
from mbtool.runs.checkpoints import trained_method
from tests.inference.arrays import answers, features, fitted, labelled
from tests.sources import write_class_folders

PHOTO_RUNS = ["builtin:photos", "builtin:photos-large"]


@pytest.mark.parametrize("name", PHOTO_RUNS)
def test_the_head_for_layers_is_the_same_in_numpy_and_in_tensorflow(name, monkeypatch):
    model = load(name)
    (inputs, labels), (asked, _) = features(model, (1, 7, 3)), features(model, (3, 3, 3), seed=1)
    inputs[2] = inputs[1] * np.float32(1.001)  # a near-duplicate
    method, members = trained_method(model.run), np.eye(3, dtype="f")[labels]
    noise = answering.fixed_noise(inputs, members, method.blocks, np)
    monkeypatch.setattr(method, "_noise", lambda *_: noise._make(map(tf.constant, noise)))
    posterior = method.adapt(Examples(tf.constant(inputs), tf.constant(labels)), None, 32)
    head = model.head.fit(labelled(inputs, labels))
    assert head.originals[1] == head.originals[2]
    expected = method.predict(posterior, tf.constant(asked)).probs_parameter()
    np.testing.assert_allclose(head.answer(asked).probabilities, expected, atol=2e-4)
    for ours, theirs in zip(
        head.answer(asked), head.answer(tf.constant(asked), keras.ops), strict=True
    ):
        np.testing.assert_allclose(ours, theirs, atol=2e-4)


def test_sampled_answers_owe_nothing_to_the_order_of_classes_or_images():
    model = load("builtin:photos")
    (inputs, labels), (asked, _) = features(model, (1, 7, 3, 2)), features(model, (2,) * 4, seed=1)
    order, renamed = np.random.default_rng(0).permutation(len(labels)), np.int32([2, 0, 3, 1])
    first = model.head.fit(labelled(inputs, labels))
    second = model.head.fit(labelled(inputs[order], renamed[labels[order]]))
    assert first.posterior["block_weights"].std(axis=0).min() > 0
    np.testing.assert_allclose(
        second.answer(asked).probabilities[:, renamed], first.answer(asked).probabilities, atol=1e-4
    )


def test_bursts_are_judged_as_one_image():
    model = load("builtin:photos")
    inputs, labels = features(model, (6, 6, 6), gap=0.04)
    noise = np.random.default_rng(0).normal(0, 0.003, (4 * len(labels), inputs.shape[1]))
    plain = fitted(model, inputs, labels).report()
    bursts = fitted(model, np.float32(inputs.repeat(4, 0) + noise), labels.repeat(4)).report()
    assert plain.loo_accuracy < 0.9
    assert bursts.loo_accuracy == pytest.approx(plain.loo_accuracy, abs=0.12)
    assert any(each.startswith("54 images are near-duplicates") for each in bursts.warnings)


def test_a_class_of_one_against_hundreds_is_covered_and_said_not_to_be_judged():
    model, covered = load("builtin:photos"), []
    asked, _ = features(model, (60,), seed=100)
    for seed in range(5):
        learned = fitted(model, *features(model, (1, 150), seed))
        covered.append(answers(learned, asked).in_set[:, 0].mean())
    assert np.mean(covered) > 0.85
    assert any("cannot be judged" in each for each in learned.report().warnings)


def test_adding_and_removing_is_as_if_from_the_start(support, queries, tmp_path):
    model, more = load("builtin:characters"), write_class_folders(tmp_path / "more", {"arc": 2}, 40)
    changed = model.adapt(support).add(more).remove([support / "hook/000.png"])
    with pytest.raises(MbtoolError, match="not among"):
        changed.remove([queries / "arc/020.png"])
    with pytest.raises(MbtoolError, match="no example"):
        changed.remove(
            [support / "zigzag", support / "arc", more, *sorted(support.glob("hook/*"))[1:]]
        )
    (support / "hook/000.png").unlink()
    expected = list(model.adapt(support, more).predict([queries]))
    with ThreadPoolExecutor(4) as threads:
        assert (
            list(threads.map(lambda _: list(changed.predict([queries])), range(4)))
            == [expected] * 4
        )


QUIET_LIBRARY = """
import json, os, sys
def state():
    return dict(os.environ), [os.fstat(n).st_ino for n in (1, 2)], os.listdir("/dev/fd")
before = state()
from mbtool.inference import load
for name in ("builtin:photos", "builtin:photos-large"):
    load(name).head
answers = list(load("builtin:characters").adapt(sys.argv[1]).predict([sys.argv[2]]))
print(json.dumps([state() == before, "tensorflow" in sys.modules, len(answers)]))
"""


def test_a_built_in_run_needs_no_tensorflow_and_changes_nothing_global(support, queries):
    plain = {key: value for key, value in os.environ.items() if not key.startswith(("TF_", "KER"))}
    command = [sys.executable, "-c", QUIET_LIBRARY, support, queries]
    assert json.loads(subprocess.check_output(command, env=plain)) == [True, False, 6]
