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

ONE_BLOCK = {"network.blocks": [{"channels": 2}], "inner.step_size": 0.02, "inner.steps": 3}
AS_PRINTED = {
    "network.zero_head": False,
    "inner.body_share": 1,
    "inner.step_size_pace": 1,
    "taml.class_loss": "sum",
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


def reference_query_logits(method, episode, gamma, omega, z):
    images, labels = (each.numpy() for each in episode.support)
    weights = {name: value.numpy() for name, value in method.variables.read().items()}
    theta = {name: value for name, value in weights.items() if name.startswith(("net/", "head/"))}
    if method.recipe.network.zero_head:
        theta |= {name: 0 * theta[name] for name in ("head/kernel", "head/bias")}
    class_loss = {"sum": np.sum, "mean": np.mean}[method.settings.class_loss]
    # Equation 2, with one z for each output channel of a kernel.
    theta["net/block0/kernel"] = theta["net/block0/kernel"] * softplus(z[:2])
    theta["head/kernel"] = theta["head/kernel"] * softplus(z[2:])
    # Equation 3.
    for k in range(1, method.inner.steps + 1):
        class_gradients = [
            numeric_gradient(
                lambda at, c=c: class_loss(nlls(network(at, images, images), labels)[labels == c]),
                theta,
            )
            for c in range(3)
        ]
        for name in theta:
            alpha = method.inner.step_size * weights[f"step_sizes/{name}/factor"]
            alpha *= method.inner.step_size_pace * (method.inner.body_share if "net" in name else 1)
            total = sum(softplus(omega[c]) * class_gradients[c][name] for c in range(3))
            theta[name] = theta[name] - np.clip(gamma[0], 0, 1) ** (k - 1) * alpha * total
    return network(theta, episode.query.inputs.numpy(), images)


def beliefs_about(method, support):
    return method.read_task(support)[2]


@pytest.mark.parametrize("gamma", [-0.5, 0.6, 1.7])
@pytest.mark.parametrize("changes", [{}, AS_PRINTED], ids=["preset", "as printed"])
def test_equations_2_and_3(gamma, changes, float64):
    method, episode = tiny_method("taml", "paper", ONE_BLOCK | changes), tiny_episode()
    phi = Latents(np.array([gamma]), np.array([1.0, -1.0, 0.3]), np.linspace(-1, 2, 5))
    weights = method.variables.read()
    task = method.learner.begin(weights, episode.support)
    posterior = method.posterior(weights, task, Latents(*(tf.constant([each]) for each in phi)))
    np.testing.assert_allclose(
        method.predict(posterior, episode.query.inputs).probs_parameter(),
        special.softmax(reference_query_logits(method, episode, *phi), axis=1),
        atol=1e-7,
    )


def test_equation_7(float64):
    method, episode = tiny_method("taml", "paper", ONE_BLOCK), tiny_episode()
    beliefs = beliefs_about(method, episode.support)
    phi = (each[0].numpy() for each in draw(beliefs, SEED, 1))
    nll = nlls(reference_query_logits(method, episode, *phi), episode.query.targets.numpy()).sum()
    mean = np.concatenate([belief.loc for belief in beliefs])
    deviation = np.concatenate([belief.scale for belief in beliefs])
    kl = np.sum((mean**2 + deviation**2 - 1) / 2 - np.log(deviation))
    loss = method.episode_loss(episode, SEED, 0.5).by_group["loss"]
    assert float(loss) == pytest.approx((nll + kl) / 6, abs=1e-6)


def test_mc_averages_the_probabilities_of_its_samples(float64):
    method, episode = tiny_method("taml", "paper", ONE_BLOCK), tiny_episode()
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
    method = tiny_method("taml", "paper")
    method.variables.by_name["posterior/gamma/out/bias"].assign([-50.0, 0.0])
    with tf.GradientTape() as tape:
        loss = method.episode_loss(tiny_episode((1, 1, 1)), SEED, 0.5).by_group["loss"]
    assert np.isfinite(tf.linalg.global_norm(tape.gradient(loss, tape.watched_variables())))


@pytest.mark.parametrize(("per", "size"), [("layer", 2), ("channel", 2 + 3), ("weight", 18 + 96)])
def test_z_has_the_size_asked_for(per, size):
    method = tiny_method("taml", "paper", ONE_BLOCK | {"taml.init_scale_per": per})
    support, query = tiny_episode()
    assert beliefs_about(method, support).z.batch_shape == [size]
    assert np.isfinite(probabilities(method, support, query.inputs)).all()


@pytest.mark.parametrize("kept", Latents._fields)
def test_one_variable_alone_leaves_the_others_at_1(kept, float64):
    method = tiny_method("taml", "paper", ONE_BLOCK | {"taml.variables": [kept]})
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
    method = tiny_method("taml", "paper", changes | {"taml.pooling": pooling})
    support = tiny_episode().support
    regrouped = Examples(support.inputs, tf.reverse(support.targets, [0]))
    before, after = (beliefs_about(method, each).z.loc for each in (support, regrouped))
    assert np.allclose(before, after, atol=1e-6) == (pooling == "deep-sets")
