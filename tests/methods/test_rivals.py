"""What is particular to each of the five rivals, against its definition."""

import numpy as np
import pytest
import tensorflow as tf
from scipy.special import softmax

from mbtool.methods.baselines.bmaml import stein_direction
from mbtool.nets import classes
from mbtool.nets.backbones.normalised import known_in, normalised
from mbtool.nets.kernels.maps import ComputedMaps
from tests.tiny import SEED, probabilities, tiny_episode, tiny_method


def features_of(method, support, query):
    posterior = method.adapt(support, SEED, 0)
    return [method.embed(posterior, each.inputs).numpy() for each in (support, query)]


def test_matching_adds_up_the_attention_to_each_class(float64):
    method, (support, query) = tiny_method("matching", "paper"), tiny_episode()
    known, asked = (classes.unit(x).numpy() for x in features_of(method, support, query))
    sharpness = np.exp(method.variables.read()["head/log_sharpness"])
    attention = softmax(sharpness * asked @ known.T, axis=1)
    expected = [attention[:, support.targets == label].sum(axis=1) for label in range(3)]
    np.testing.assert_allclose(probabilities(method, support, query.inputs).T, expected)


def test_relation_scores_the_maps_of_each_pair_side_by_side(float64):
    method, (support, query) = tiny_method("relation", "paper"), tiny_episode()
    known, asked = features_of(method, support, query)
    weights, posterior = method.variables.read(), method.adapt(support, SEED, 0)
    means = [known[support.targets == label].mean(axis=0) for label in range(3)]
    maps = np.stack(
        [np.dstack([x.reshape(2, 2, 4), mean.reshape(2, 2, 4)]) for x in asked for mean in means]
    )
    for name in ("relation/first", "relation/second"):
        convolved = tf.nn.conv2d(maps, weights[f"{name}/kernel"], 1, "SAME")
        pooled = ComputedMaps(tf.nn.max_pool2d(convolved, 2, 2, "SAME"))
        maps = tf.nn.relu(normalised(weights, name, pooled, known_in(posterior)))
    scores = tf.sigmoid(method.score(weights, maps[:, 0, 0])).numpy().reshape(-1, 3)
    np.testing.assert_allclose(
        probabilities(method, support, query.inputs), scores / scores.sum(axis=1, keepdims=True)
    )
    loss = method.episode_loss(tiny_episode(), SEED, 0.0).by_group["loss"]
    assert float(loss) == pytest.approx(np.sum((scores - np.eye(3)[query.targets]) ** 2) / 6)


def test_versa_samples_each_classs_weights_from_its_own_gaussian(float64):
    method, (support, query) = tiny_method("versa", "paper"), tiny_episode()
    known, _ = features_of(method, support, query)
    pooled, weights = tf.constant(known[1:5].mean(0, keepdims=True)), method.variables.read()
    drawn = method.adapt(support, SEED, 4000)["sampled/head/kernel"].numpy()[..., 1]
    deviations = np.exp(method.log_deviation(weights, pooled)[0, :-1] - 3)
    np.testing.assert_allclose(drawn.mean(0), method.mean(weights, pooled)[0, :-1], atol=0.005)
    np.testing.assert_allclose(drawn.std(axis=0), deviations, rtol=0.06)


def test_stein_steps_take_particles_to_a_gaussians_mean_and_spread():
    particles = tf.constant(np.random.default_rng(0).normal(-2, 0.1, (60, 1)))
    step = tf.function(lambda x: x + 0.3 * stein_direction({"x": x}, {"x": (1 - x) / 0.5**2})["x"])
    for _ in range(400):
        particles = step(particles)
    assert (np.mean(particles), np.std(particles)) == pytest.approx((1, 0.5), abs=0.03)


def test_chasers_follow_leaders_that_are_held_fixed(float64):
    method = tiny_method("bmaml", "paper", {"inner.steps": 0}, "points")
    episode, weights = tiny_episode(kind="points"), method.variables.read()
    with method.variables.holding(weights), tf.GradientTape() as tape:
        tape.watch(weights)
        loss = method.episode_loss(episode, SEED, 0.0).by_group["loss"]
    both = tf.nest.map_structure(lambda *parts: tf.concat(parts, 0), *episode)
    chasers = method._chasers(episode.support)[1]
    leaders = method._stein_steps(chasers, method.learner.begin(weights, both), 1)
    for name, gradient in method.per_weight(tape.gradient(loss, weights), "particles").items():
        np.testing.assert_allclose(gradient, 2 * (chasers[name] - leaders[name]), atol=1e-10)


def test_leos_steps_in_the_latent_space_fit_the_support_set():
    def support_nll(steps):
        changes = {"inner.steps": steps, "inner.step_size": 0.1, "leo.tuning_steps": 0}
        method, support = tiny_method("leo", "paper", changes), tiny_episode((2, 2, 2)).support
        return float(method.query_nll(method.adapt(support, SEED, 0), support))

    assert support_nll(6) < support_nll(2) < support_nll(0)
