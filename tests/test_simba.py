from dataclasses import replace
from functools import partial

import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy import special, stats

from mbtool.methods import preset_for
from mbtool.methods.implicit import Discriminator, copies
from mbtool.methods.simba import complexity
from mbtool.nets.randomness import Randomness
from mbtool.nets.weights import Variables
from mbtool.training.step import PhaseStep
from tests.tiny import SEED, tiny_episode, tiny_method


def test_the_discriminator_estimates_the_kl_of_two_gaussians():
    settings = replace(preset_for("simba", "tuned", "points").simba, discriminator=(32,))
    variables = Variables(seed=0)
    discriminator, optimiser = Discriminator(settings, 2, variables), keras.optimizers.Adam(0.01)
    mean, deviation = np.array([1.0, -0.5]), np.array([0.5, 0.8])
    noise = np.random.default_rng(0).normal(size=(2, 1, 10_000, 2))
    prior, posterior = (
        tf.constant(each, tf.float32) for each in (noise[0], mean + deviation * noise[1])
    )

    @tf.function
    def train():
        with tf.GradientTape() as tape:
            loss = discriminator.loss(variables.read(), prior, posterior)
        trained = list(variables.by_name.values())
        optimiser.apply(tape.gradient(loss, trained), trained)

    for _ in range(400):
        train()
    exact = np.sum((mean**2 + deviation**2 - 1) / 2 - np.log(deviation))
    assert float(discriminator.kl(variables.read(), posterior)) == pytest.approx(exact, rel=0.06)


def test_equation_5_worked_by_hand():
    # log(m T / delta) = 4 and 2 (m - 1) = 4, so with a KL of 12 the root is 2.
    assert float(complexity(tf.constant(12.0), tf.constant(3.0), 2, 6 / np.e**4)) == pytest.approx(
        2
    )


def test_the_first_inner_step_descends_the_expected_nll(float64):
    method = tiny_method("simba", "paper", {"inner.steps": 1, "inner.clip": 0}, "points")
    support, weights = tiny_episode(kind="points").support, method.variables.read()
    task = method.learner.begin(weights, support)
    fitted = method.fit(weights, task, Randomness(SEED), 0.5, noise_rows=1)
    noise = method.generator.noise(1, 2, Randomness(SEED))

    def expected_nll(name, nudge):
        generated = method.generator.mlp(weights | {name: weights[name] + nudge}, noise)
        sampled = method.generator.learner_weights(task.initial, generated)
        means = method.learner.outputs(sampled, task.support.inputs)[..., 0]
        return -stats.norm(means, 0.3).logpdf(support.targets).sum(axis=1).mean()

    for name, prior in copies(weights, method.generator.adapted, 1).items():
        direction = np.random.default_rng(0).normal(size=weights[name].shape)
        slope = (
            expected_nll(name, 1e-6 * direction) - expected_nll(name, -1e-6 * direction)
        ) / 2e-6
        moved = np.sum((fitted.generator[name] - prior) * direction)
        assert moved == pytest.approx(-1e-3 * slope / len(support.targets), rel=1e-5, abs=1e-10)


def test_the_kl_term_pulls_the_posterior_towards_what_the_discriminator_takes_for_the_prior():
    def fitted_with(discriminator_scale):
        method = tiny_method("simba", "paper", kind="points")
        last = method.variables.by_name["discriminator/layer1/kernel"]
        last.assign(last * discriminator_scale)
        weights = method.variables.read()
        task = method.learner.begin(weights, tiny_episode(kind="points").support)
        fitted = method.fit(weights, task, Randomness(SEED), 1.0, noise_rows=1)
        noise = method.generator.noise(1, 2, Randomness(SEED))
        return method, weights, method.generator.mlp(weights | fitted.generator, noise)

    method, weights, pulled = fitted_with(100)
    free = fitted_with(0)[2]
    assert method.discriminator.kl(weights, pulled) < method.discriminator.kl(weights, free)


def test_clipping_starts_at_10_and_ends_after_its_tasks():
    method = tiny_method("simba", "paper", {"training.steps": 100_000}, "points")
    limits = [float(method._clip(tf.constant(progress))) for progress in (0.0, 0.25, 0.5)]
    assert limits[:2] == [10, 20] and limits[2] > 1e15


def test_the_gaussian_mixture_agrees_with_scipy(float64):
    likelihood = tiny_method("simba", "tuned", kind="points").likelihood
    outputs, targets = np.random.default_rng(0).normal(size=(3, 4, 1)), np.arange(4.0)
    components = stats.norm(1 + 2 * outputs[..., 0], float(likelihood.noise()))
    mixture = likelihood.mixture(tf.constant(outputs))
    np.testing.assert_allclose(likelihood.nll(outputs, targets), -components.logpdf(targets))
    np.testing.assert_allclose(mixture.cdf(targets), components.cdf(targets).mean(0))
    np.testing.assert_allclose(
        mixture.log_prob(targets), special.logsumexp(components.logpdf(targets), 0, 1 / 3)
    )


@pytest.mark.parametrize(("name", "kind"), [("simba", "points"), ("maml", "images")])
def test_a_batch_of_tasks_gives_the_mean_of_their_gradients(name, kind):
    method = tiny_method(name, "tuned", {"training.tasks_per_step": 2}, kind)
    step = PhaseStep(method, method.phases()[-1])
    episodes = [tiny_episode(seed=seed, kind=kind) for seed in (0, 1)]
    weights = method.variables.read()
    stacked = tf.nest.map_structure(lambda *each: tf.stack(each), *episodes)
    together = tf.function(step.mean_over_tasks, autograph=False)(stacked, SEED, 0.5)
    apart = map(
        partial(step.gradient.of_task, weights), episodes, tf.random.split(SEED, 2), (0.5, 0.5)
    )
    for found, *each in zip(*map(tf.nest.flatten, (together, *apart)), strict=True):
        np.testing.assert_allclose(found, np.mean(each, axis=0), rtol=2e-3, atol=1e-4)
