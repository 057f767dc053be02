"""Frozen backbones, and their wrappers."""

import numpy as np
import tensorflow as tf

from mbtool.episode import Episode, Examples
from mbtool.evaluation.predictor import Predictor, frozen_part
from mbtool.training.step import PhaseStep
from tests.tiny import SEED, tiny_episode, tiny_method


def test_stored_moments_come_to_those_of_the_images_and_then_serve_any_task():
    changes = {"warm_start.crop": 0, "warm_start.jitter": 0, "training.frozen_blocks": 2}
    changes |= {"network.views": [], "network.class_subspace_gain": 0}
    method, episode = tiny_method("protonet", "tuned", changes, "photos"), tiny_episode((2, 2, 2))
    phase = method.phases()[0]
    del phase.groups["loss"]
    step = PhaseStep(method, phase)
    for progress in np.linspace(0, 1, 600):
        step.run(episode, SEED, progress)
    net, weights = method.learner.net, method.variables.read()
    images = tf.concat([each.inputs for each in episode], axis=0)
    measured = net.fit_unfrozen(weights, images)[1]
    for block in net.blocks:
        mean, log_variance = (weights[f"moments/{block}/{n}"] for n in ("mean", "log_variance"))
        for name, stored in {"mean": mean, "variance": np.exp(log_variance)}.items():
            np.testing.assert_allclose(stored, measured[f"{block}/{name}"], rtol=0.03, atol=1e-3)
    alone, in_company = (net.fit(weights, some)[0][0] for some in (images[:1], images))
    np.testing.assert_allclose(alone, in_company, atol=1e-5)


def test_features_computed_once_answer_as_the_whole_network_does():
    method = tiny_method("simba", "tuned", {"training.frozen_blocks": 2}, "photos")
    encode, head = frozen_part(method)
    pixels = [(np.uint8(255 * images), labels) for images, labels in tiny_episode()]
    whole, split = (
        Predictor(each, samples=2)([Episode(*(Examples(read(x), y) for x, y in pixels))], seed=0)
        for each, read in [
            (method, lambda x: x / np.float32(255)),
            (head, encode),
        ]
    )
    np.testing.assert_allclose(split.log_probabilities, whole.log_probabilities, atol=1e-3)
    assert frozen_part(tiny_method("simba", "tuned", kind="photos")) is None


def test_rotations_set_the_features_of_rotated_images_side_by_side():
    frozen = {"network.stored_moments": True, "training.frozen_blocks": 9}
    images = tiny_episode((2, 2, 2)).query.inputs

    def features(turns, inputs):
        method = tiny_method("protonet", "tuned", frozen | {"network.rotations": turns})
        net = method.learner.net
        found = net.fit(method.variables.read(), tf.constant(inputs))[0].numpy()
        assert found.shape[1] == net.width
        return found

    expected = [features(1, np.rot90(images, turn, axes=(1, 2))) for turn in range(4)]
    np.testing.assert_allclose(features(4, images), np.hstack(expected), atol=1e-5)
    assert not np.allclose(expected[0], expected[1])
