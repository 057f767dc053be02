from dataclasses import replace
from functools import partial

import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy import special, stats

from mbtool.methods import preset_for
from mbtool.methods.simba.implicit import build_discriminator, discriminator_loss, estimated_kl
from mbtool.methods.simba.method import complexity
from mbtool.nets.adapted_mlp import Step, ready_to_adapt
from mbtool.nets.mlp import Mlp
from mbtool.nets.randomness import Randomness
from mbtool.nets.weights import Variables
from mbtool.training.step import PhaseStep
from tests.tiny import SEED, tiny_episode, tiny_method


def test_the_discriminator_estimates_the_kl_of_two_gaussians():
    settings = replace(preset_for("simba", "tuned", "points").simba, discriminator=(32,))
    variables = Variables(seed=0)
    discriminator = build_discriminator(settings, 2, variables)
    optimiser = keras.optimizers.Adam(0.01)
    mean, deviation = np.array([1.0, -0.5]), np.array([0.5, 0.8])
    noise = np.random.default_rng(0).normal(size=(2, 1, 10_000, 2))
    prior, posterior = (
        tf.constant(each, tf.float32) for each in (noise[0], mean + deviation * noise[1])
    )

    @tf.function
    def train():
        with tf.GradientTape() as tape:
            loss = discriminator_loss(
                discriminator(variables.read(), tf.concat([prior, posterior], axis=1))
            )
        trained = list(variables.by_name.values())
        optimiser.apply(tape.gradient(loss, trained), trained)

    for _ in range(400):
        train()
    exact = np.sum((mean**2 + deviation**2 - 1) / 2 - np.log(deviation))
    estimate = estimated_kl(discriminator(variables.read(), posterior))
    assert float(estimate) == pytest.approx(exact, rel=0.06)


def test_the_few_steps_that_a_task_gives_the_discriminator_leave_its_kl_far_too_low():
    """So `eval` reports no `kl`. A uniform cube shrunk to half its side is log 2 away per axis."""
    recipe, axes = preset_for("simba", "tuned", "points"), 12
    variables, rng = Variables(seed=0), np.random.default_rng(0)
    mlp = build_discriminator(recipe.simba, axes, variables)
    judge = ready_to_adapt(mlp, variables.read(), mlp.layers, rows=1, factored=True)
    prior, posterior = (
        tf.constant(rng.uniform(-side, side, (1, 1000, axes)), tf.float32) for side in (1, 0.5)
    )
    step = Step(recipe.simba.discriminator_step_size)
    for _ in range(recipe.inner.steps):
        judge = judge.stepped(tf.concat([prior, posterior], axis=1), discriminator_loss, step)
    assert abs(estimated_kl(judge(posterior))) < axes * np.log(2) / 10


@pytest.mark.parametrize("second_order", [True, False])
@pytest.mark.parametrize("first_adapted", [0, 2])
def test_steps_kept_as_factors_equal_steps_on_the_weights(second_order, first_adapted, float64):
    variables, rng = Variables(seed=0), np.random.default_rng(0)
    mlp = Mlp("net", [3, 5, 4, 2], "tanh", variables)
    seen, asked = (tf.constant(rng.normal(size=(2, count, 3))) for count in (6, 4))

    def answers_and_gradients(factored):
        weights = variables.read()
        with tf.GradientTape() as tape:
            tape.watch(weights)
            adapted = ready_to_adapt(mlp, weights, mlp.layers[first_adapted:], 2, factored)
            for size in (0.05, 0.02, 0.03):
                step = Step(size, second_order)
                adapted = adapted.stepped(seen, lambda out: tf.nn.l2_loss(out - 1), step)
            answers = adapted(asked)
            loss = tf.nn.l2_loss(answers)
        return [answers, *tape.gradient(loss, weights).values()]

    for found, expected in zip(*map(answers_and_gradients, (True, False)), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-12)


def test_equation_5_worked_by_hand():
    # log(m T / delta) = 4 and 2 (m - 1) = 4, so with a KL of 12 the root is 2.
    assert float(complexity(tf.constant(12.0), tf.constant(3.0), 2, 6 / np.e**4)) == pytest.approx(
        2
    )


def test_the_first_inner_step_descends_the_expected_nll(float64):
    changes = {"inner.steps": 1, "inner.clip": 1e9, "inner.step_size": 1e-3, "regressor.noise": 0.3}
    method = tiny_method("simba", "paper", changes | {"regressor.standardise": False}, "points")
    support, weights = tiny_episode(kind="points").support, method.variables.read()
    task = method.learner.begin(weights, support)
    fitted = method.fit(weights, task, Randomness(SEED), 0.5, noise_rows=1)
    noise = method.generator.noise(1, 2, Randomness(SEED))

    def expected_nll(name, nudge):
        generated = method.generator.mlp(weights | {name: weights[name] + nudge}, noise)
        sampled = method.generator.learner_weights(task.initial, generated)
        means = method.learner.outputs(sampled, task.support.inputs)[..., 0]
        return -stats.norm(means, 0.3).logpdf(support.targets).sum(axis=1).mean()

    for name, adapted in fitted.generator.copies.items():
        direction = np.random.default_rng(0).normal(size=weights[name].shape)
        slope = (
            expected_nll(name, 1e-6 * direction) - expected_nll(name, -1e-6 * direction)
        ) / 2e-6
        moved = np.sum((adapted - weights[name]) * direction)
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
        return method, weights, fitted.generator(noise)

    method, weights, pulled = fitted_with(100)
    free = fitted_with(0)[2]
    as_judged = [estimated_kl(method.discriminator(weights, each)) for each in (pulled, free)]
    assert as_judged[0] < as_judged[1]


def test_clipping_starts_at_10_and_ends_after_its_tasks():
    changes = {"training.steps": 100_000, "inner.clip": 10, "simba.clipped_tasks": 50_000}
    method = tiny_method("simba", "paper", changes, "points")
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
@pytest.mark.slow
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


def test_weighed_samples_count_by_the_marginal_likelihood_of_the_support_set(float64):
    method = tiny_method("simba", "tuned", kind="points")
    (support, query), learner = tiny_episode(kind="points"), method.learner
    posterior, weights = method.adapt(support, SEED, samples=4), method.variables.read()
    task = learner.begin(weights, support)
    evidence = []
    for context in posterior["sampled/head/context"]:
        features = learner.embed(weights | {"head/context": context}, task.support.inputs).numpy()
        covariance = features @ features.T + task.context["head/ridge"].numpy() * np.eye(7)
        evidence.append(stats.multivariate_normal(cov=covariance).logpdf(task.support.targets))
    shares = special.softmax(np.exp(weights["weighing/log_power"]) * np.array(evidence))
    means = 1 + 2 * method.sample_outputs(posterior, query.inputs).numpy()[..., 0]
    predictive = method.predict(posterior, query.inputs)
    assert np.ptp(shares) > 1e-4
    np.testing.assert_allclose(predictive.mean(), shares @ means)
    nll = -np.mean(predictive.log_prob(query.targets))
    assert float(method.query_nll(posterior, query)) == pytest.approx(nll)
