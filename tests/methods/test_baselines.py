"""What sets each baseline apart from MAML."""

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_probability as tfp

from mbtool.episode import Episode
from mbtool.methods.base.distortions import joined
from mbtool.methods.base.gaussians import Gaussians
from mbtool.nets.randomness import Randomness
from mbtool.training.step import PhaseStep
from tests.tiny import SEED, probabilities, tiny_episode, tiny_method

ONE_STEP = {
    "inner.steps": 1,
    "inner.step_size": 0.05,
    "inner.body_share": 1,
    "inner.balanced": False,
    "network.zero_head": False,
}


def adapted(method, support, samples=0):
    posterior = method.adapt(support, SEED, samples)
    return {name: posterior[f"sampled/{name}"].numpy() for name in method.learner.shapes}


def support_gradient(method, support, through=lambda weights: weights):
    weights = method.variables.read()
    task = method.learner.begin(weights, support)
    with tf.GradientTape() as tape:
        tape.watch(task.initial)
        outputs = method.learner.support_outputs(weights | through(task.initial), task)
        loss = tf.reduce_mean(method.likelihood.nll(outputs, support.targets))
    return task.initial, tape.gradient(loss, task.initial)


def test_meta_sgd_steps_by_a_size_per_weight_of_either_sign(float64):
    method, support = tiny_method("meta-sgd", "paper", ONE_STEP), tiny_episode().support
    (initial, gradient), found = support_gradient(method, support), adapted(method, support)
    sizes = method.per_weight(method.variables.read(), "step_sizes")
    assert np.min(sizes["net/block1/kernel"]) < 0 < np.max(sizes["net/block1/kernel"])
    for name in initial:
        np.testing.assert_allclose(found[name][0], initial[name] - sizes[name] * gradient[name])


def test_mt_net_adapts_only_the_masked_units_of_w_under_t(float64):
    method, support = tiny_method("mt-net", "paper", ONE_STEP), tiny_episode().support
    method.variables.by_name["masks/net/block1/kernel/logits"].assign([50.0, -50, -50, 50])
    weights, name = method.variables.read(), "net/block1/kernel"
    matrices = {key: weights[f"transformations/{key}/matrix"] for key in method.units}
    initial, gradient = support_gradient(
        method, support, lambda w: w | {key: w[key] @ t for key, t in matrices.items()}
    )
    expected = (initial[name] - 0.05 * gradient[name] * [1, 0, 0, 1]) @ matrices[name]
    found = adapted(method, support, samples=2)
    np.testing.assert_allclose(found[name], [expected] * 2, atol=1e-9)
    np.testing.assert_array_equal(found["net/block1/scale"][0], initial["net/block1/scale"])


def test_mt_nets_masks_are_above_a_half_as_often_as_their_logits_say():
    method = tiny_method("mt-net", "paper")
    method.variables.by_name["masks/head/kernel/logits"].assign(np.log([0.25, 1, 4]))
    masks = method.masks(method.variables.read(), Randomness(SEED), 10_000)["head/kernel"]
    np.testing.assert_allclose(np.mean(masks > 0.5, axis=0), [0.2, 0.5, 0.8], atol=0.02)


def test_the_kl_of_gaussians_agrees_with_tfp():
    values = np.random.default_rng(0).normal(size=(2, 2, 5))
    q, p = (Gaussians({"w": mean}, {"w": log}) for mean, log in values)
    expected = tfp.distributions.kl_divergence(
        *(tfp.distributions.Normal(mean, np.exp(log)) for mean, log in values)
    )
    assert float(q.kl(p)) == pytest.approx(np.sum(expected))


def test_abml_adapts_means_and_spreads_and_the_kl_holds_them_back():
    def fitted(kl_weight):
        changes = {"gaussian.kl_weight": kl_weight, "gaussian.deviation": 0.1, "inner.steps": 4}
        method = tiny_method("abml", "paper", changes, "points")
        return method.fit(tiny_episode(kind="points").support, Randomness(SEED), samples=2)[1:]

    (prior, free), (_, held) = fitted(0), fitted(20)
    for moved, start in zip(free, prior, strict=True):
        assert np.abs(moved["net/layer2/kernel"] - start["net/layer2/kernel"]).max() > 1e-5
    assert 0 < held.kl(prior) < 0.9 * free.kl(prior)


def test_platipus_sees_the_queries_in_training_alone(float64):
    method, episode = tiny_method("platipus", "paper", {"inner.steps": 0}), tiny_episode()
    weights, (initial, gradient) = (
        method.variables.read(),
        support_gradient(method, episode.support),
    )
    gamma, samples = (
        method.per_weight(weights, "prior/step_sizes"),
        adapted(method, episode.support),
    )
    for name in initial:
        np.testing.assert_allclose(samples[name][0], initial[name] - gamma[name] * gradient[name])

    relabelled = episode._replace(query=episode.query._replace(targets=2 - episode.query.targets))
    kls = [method.episode_loss(each, SEED, 0.5).diagnostics["kl"] for each in (episode, relabelled)]
    assert abs(kls[0] - kls[1]) > 1e-3
    before = probabilities(method, episode.support, episode.query.inputs, samples=2)
    for variable in method.variables.under("posterior/").values():
        variable.assign(variable + 1)
    after = probabilities(method, episode.support, episode.query.inputs, samples=2)
    np.testing.assert_array_equal(after, before)


@pytest.mark.parametrize("zero_head", [False, True])
def test_reptiles_gradient_points_from_the_adapted_weights_to_the_initial(zero_head):
    changes = {"network.zero_head": zero_head, "training.calibration_share": 0}
    method, episode = tiny_method("reptile", "paper", changes), tiny_episode()
    weights, gradient = method.variables.read(), PhaseStep(method, method.phases()[-1]).gradient
    found = gradient.of_task(weights, episode, SEED, 0.5).gradients["loss"]
    for name, phi in adapted(method, joined(*episode)).items():
        starts_at_zero = zero_head and name.startswith("head/")  # and so has nothing to learn
        expected = 0 if starts_at_zero else weights[name] - phi[0]
        np.testing.assert_allclose(found[name], expected, atol=1e-6)


def test_tuned_reptile_ends_by_fitting_a_temperature_that_changes_no_label():
    method, (support, query) = tiny_method("reptile", "tuned"), tiny_episode()
    before, last = probabilities(method, support, query.inputs), method.phases()[-1]
    known, step = (
        Episode(support, query._replace(targets=before.argmax(1).astype("i4"))),
        PhaseStep(method, last),
    )
    for _ in range(20):
        step.run(known, SEED, 0.1)
    after = probabilities(method, support, query.inputs)
    assert last.split == "val"
    np.testing.assert_array_equal(after.argmax(axis=1), before.argmax(axis=1))
    assert after.max(axis=1).mean() > before.max(axis=1).mean() + 0.2
