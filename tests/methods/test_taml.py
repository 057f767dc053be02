"""The paper's equations, against plain NumPy."""

import numpy as np
import pytest
import tensorflow as tf
from scipy import special, stats

from mbtool.episode import Examples
from mbtool.methods.taml import set_encoder
from mbtool.methods.taml.inference_network import Latents
from mbtool.methods.taml.method import draw
from tests.tiny import SEED, probabilities, tiny_episode, tiny_method

ONE_BLOCK = {"network.blocks": [{"channels": 2}], "inner.steps": 3}
AS_PRINTED = ONE_BLOCK | {
    "network.zero_head": False,
    "network.learned_temperature": False,
    "inner.step_size": 0.02,
    "inner.body_share": 1,
    "inner.relative_steps": False,
    "taml.encoder": "pixels",
    "taml.count_statistic": False,
    "taml.count_pace": 0,
    "taml.decay_link": "clip",
    "taml.class_weight_link": "softplus",
    "taml.z_scales_logits": False,
    "taml.kl_weight": 1,
}


def softplus(x):
    return np.logaddexp(0, x)


def network(theta, images, support_images):
    """Convolution, max-pooling, normalisation by the support set, ReLU and a linear head."""

    def pooled(batch):
        padded = np.pad(batch[..., 0], [(0, 0), (1, 1), (1, 1)])
        windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(1, 2))
        convolved = np.einsum("nhwij,ijc->nhwc", windows, theta["net/block0/kernel"][:, :, 0])
        return convolved.reshape(-1, 4, 2, 4, 2, 2).max(axis=(2, 4))

    reference = pooled(support_images).reshape(-1, 2)
    normal = (pooled(images) - reference.mean(0)) / np.sqrt(reference.var(0) + 1e-3)
    hidden = np.maximum(normal * theta["net/block0/scale"] + theta["net/block0/shift"], 0)
    return hidden.reshape(len(images), -1) @ theta["head/kernel"] + theta["head/bias"]


def nlls(logits, labels):
    return -special.log_softmax(logits, axis=1)[np.arange(len(labels)), labels]


def numeric_gradient(function, theta):
    gradient = {name: np.zeros_like(value) for name, value in theta.items()}
    for name, value in theta.items():
        for index in np.ndindex(value.shape):
            nudge = np.zeros_like(value)
            nudge[index] = 1e-6
            up, down = (function(theta | {name: value + sign * nudge}) for sign in (1, -1))
            gradient[name][index] = (up - down) / 2e-6
    return gradient


def descended(theta, support, class_weights, step_sizes, decay):
    """Equation 3, for three steps."""
    images, labels = (each.numpy() for each in support)
    for k in range(3):
        class_gradients = [
            numeric_gradient(
                lambda at, c=c: nlls(network(at, images, images), labels)[labels == c].sum(), theta
            )
            for c in range(3)
        ]
        for name in theta:
            total = sum(class_weights[c] * class_gradients[c][name] for c in range(3))
            theta[name] = theta[name] - decay**k * step_sizes[name] * total
    return theta


def weights_of(method):
    """All weights, those that adapt, and the latter's learned factors on the step size."""
    weights = {name: value.numpy() for name, value in method.variables.read().items()}
    theta = {name: weights[name] for name in method.learner.shapes}
    return weights, theta, {name: weights[f"step_sizes/{name}/factor"] for name in theta}


def reference_query_logits(method, episode, gamma, omega, z):
    """As printed, with one z for each output channel of a kernel in equation 2."""
    _, theta, factors = weights_of(method)
    theta["net/block0/kernel"] = theta["net/block0/kernel"] * softplus(z[:2])
    theta["head/kernel"] = theta["head/kernel"] * softplus(z[2:])
    step_sizes = {name: 0.02 * factor for name, factor in factors.items()}
    theta = descended(theta, episode.support, softplus(omega), step_sizes, np.clip(gamma[0], 0, 1))
    return network(theta, episode.query.inputs.numpy(), episode.support.inputs.numpy())


def answers_at(phi, method, episode):
    weights, task, _ = method.read_task(episode.support)
    posterior = method.posterior(weights, task, Latents(*(tf.constant([each]) for each in phi)))
    return method.predict(posterior, episode.query.inputs).probs_parameter()


def beliefs_about(method, support):
    return method.read_task(support)[2]


@pytest.mark.parametrize("gamma", [-0.5, 0.6, 1.7])
def test_equations_2_and_3_as_printed(gamma, float64):
    method, episode = tiny_method("taml", "paper", AS_PRINTED), tiny_episode()
    phi = Latents(np.array([gamma]), np.array([1.0, -1.0, 0.3]), np.linspace(-1, 2, 5))
    expected = special.softmax(reference_query_logits(method, episode, *phi), axis=1)
    np.testing.assert_allclose(answers_at(phi, method, episode), expected, atol=1e-7)


@pytest.mark.parametrize("class_loss", ["sum", "mean"])
def test_equations_2_and_3_in_the_preset(class_loss, float64):
    method = tiny_method("taml", "paper", ONE_BLOCK | {"taml.class_loss": class_loss})
    episode, sizes = tiny_episode(), np.array([1, 4, 2])
    gamma, omega, z = np.array([0.6]), np.array([1.0, -1.0, 0.3]), np.array([-1.0, 2.0, 0.4])
    weights, theta, factors = weights_of(method)
    body_share, kernel = method.inner.body_share, theta["net/block0/kernel"]
    shares = dict.fromkeys(["net/block0/scale", "net/block0/shift"], body_share)
    shares["net/block0/kernel"] = body_share * np.mean(np.sum(kernel**2, axis=(0, 1, 2)))
    step_sizes = {n: method.inner.step_size * shares.get(n, 1) * factors[n] for n in theta}
    theta["net/block0/kernel"] = kernel * softplus(z[:2])
    theta |= {name: 0 * theta[name] for name in ("head/kernel", "head/bias")}
    per_image = np.exp(omega) / (sizes if class_loss == "mean" else 1)
    per_image /= per_image @ sizes
    theta = descended(theta, episode.support, per_image, step_sizes, special.expit(gamma[0]))
    logits = network(theta, episode.query.inputs.numpy(), episode.support.inputs.numpy())
    expected = special.softmax(np.exp(z[2] + 10 * weights["head/sharpening"]) * logits, axis=1)
    np.testing.assert_allclose(answers_at((gamma, omega, z), method, episode), expected, atol=1e-7)


def test_equation_7(float64):
    method, episode = tiny_method("taml", "paper", AS_PRINTED), tiny_episode()
    beliefs = beliefs_about(method, episode.support)
    phi = (each[0].numpy() for each in draw(beliefs, SEED, 1))
    nll = nlls(reference_query_logits(method, episode, *phi), episode.query.targets.numpy()).sum()
    mean = np.concatenate([belief.loc for belief in beliefs])
    deviation = np.concatenate([belief.scale for belief in beliefs])
    kl = np.sum((mean**2 + deviation**2 - 1) / 2 - np.log(deviation))
    loss = method.episode_loss(episode, SEED, 0.5).by_group["loss"]
    assert float(loss) == pytest.approx((nll + kl) / 6, abs=1e-6)


def test_mc_averages_the_probabilities_of_its_samples(float64):
    method, episode = tiny_method("taml", "paper", AS_PRINTED), tiny_episode()
    draws = draw(beliefs_about(method, episode.support), SEED, 2)
    samples = zip(*(each.numpy() for each in draws), strict=True)
    each = [special.softmax(reference_query_logits(method, episode, *phi), 1) for phi in samples]
    np.testing.assert_allclose(
        probabilities(method, episode.support, episode.query.inputs, samples=2),
        np.mean(each, axis=0),
        atol=1e-7,
    )


def test_statistics_pooling_agrees_with_scipy(float64, monkeypatch):
    monkeypatch.setattr(set_encoder, "VARIANCE_FLOOR", 0.0)
    monkeypatch.setattr(set_encoder, "HIGHER_MOMENT_SCALE", 1.0)
    values = np.random.default_rng(0).gamma(2, size=(12, 3))
    labels = np.array([0, 1] * 4 + [1] * 4, np.int32)
    pooled = set_encoder.statistics_pooling(tf.constant(values), np.eye(2)[labels])
    for label in (0, 1):
        rows = values[labels == label]
        expected = [rows.mean(0), rows.var(0), stats.skew(rows), stats.kurtosis(rows, fisher=False)]
        np.testing.assert_allclose(pooled[label], np.concatenate(expected))


@pytest.mark.parametrize("preset", ["tuned", "paper"])
def test_permuting_classes_permutes_omega_alone(preset):
    method, (support, _) = tiny_method("taml", preset), tiny_episode()
    new_label = np.array([2, 0, 1], np.int32)
    before = beliefs_about(method, support)
    after = beliefs_about(method, Examples(support.inputs, tf.gather(new_label, support.targets)))
    assert np.ptp(before.omega.loc) > 1e-3
    np.testing.assert_allclose(after.omega.loc.numpy()[new_label], before.omega.loc, atol=1e-5)
    np.testing.assert_allclose(after.gamma.loc, before.gamma.loc, atol=1e-5)
    np.testing.assert_allclose(after.z.loc, before.z.loc, atol=1e-5)


def test_a_decay_of_zero_has_finite_gradients():
    method = tiny_method("taml", "paper", AS_PRINTED)
    method.variables.by_name["posterior/gamma/out/bias"].assign([-50.0, 0.0])
    with tf.GradientTape() as tape:
        loss = method.episode_loss(tiny_episode((1, 1, 1)), SEED, 0.5).by_group["loss"]
    assert np.isfinite(tf.linalg.global_norm(tape.gradient(loss, tape.watched_variables())))


@pytest.mark.parametrize(("per", "size"), [("layer", 2), ("channel", 2 + 3), ("weight", 18 + 96)])
def test_z_has_the_size_asked_for(per, size):
    method = tiny_method("taml", "paper", AS_PRINTED | {"taml.init_scale_per": per})
    support, query = tiny_episode()
    assert beliefs_about(method, support).z.batch_shape == [size]
    assert np.isfinite(probabilities(method, support, query.inputs)).all()


@pytest.mark.parametrize("kept", Latents._fields)
def test_one_variable_alone_leaves_the_others_at_1(kept, float64):
    method = tiny_method("taml", "paper", AS_PRINTED | {"taml.variables": [kept]})
    episode, one = tiny_episode(), np.log(np.e - 1)
    beliefs = beliefs_about(method, episode.support)
    neutral = Latents(np.ones(1), np.full(3, one), np.full(5, one))
    phi = neutral._replace(**{kept: getattr(beliefs, kept).loc.numpy()})
    np.testing.assert_allclose(
        probabilities(method, episode.support, episode.query.inputs),
        special.softmax(reference_query_logits(method, episode, *phi), axis=1),
        atol=1e-7,
    )
    mean, deviation = getattr(beliefs, kept).loc, getattr(beliefs, kept).scale
    kl = np.sum((mean**2 + deviation**2 - 1) / 2 - np.log(deviation))
    assert float(method.episode_loss(episode, SEED, 0.5).diagnostics["kl"]) == pytest.approx(kl)


def test_deterministic_taml_has_no_noise_and_no_kl():
    method, episode = tiny_method("taml", "paper", {"taml.deterministic": True}), tiny_episode()
    naive = method.query_nll(method.adapt(episode.support, SEED, 0), episode.query)
    assert method.query_nll(method.adapt(episode.support, SEED, 3), episode.query) == naive
    assert method.episode_loss(episode, SEED, 0.5).by_group["loss"] == naive


@pytest.mark.parametrize("pooling", ["set-of-sets", "deep-sets"])
def test_only_set_of_sets_sees_which_images_share_a_class(pooling):
    changes = {"taml.statistics": ["mean", "kurtosis"], "taml.average_pools": 1}
    method = tiny_method("taml", "paper", AS_PRINTED | changes | {"taml.pooling": pooling})
    support = tiny_episode().support
    regrouped = Examples(support.inputs, tf.reverse(support.targets, [0]))
    before, after = (beliefs_about(method, each).z.loc for each in (support, regrouped))
    assert np.allclose(before, after, atol=1e-6) == (pooling == "deep-sets")
