"""The settings that let TAML's variables, and the body, do more than they do in the presets."""

import numpy as np
import pytest
import tensorflow as tf
from scipy.special import softmax

from mbtool.methods.taml.inference_network import Latents
from tests.tiny import SEED, probabilities, tiny_episode, tiny_method

SUMMED = {"taml.class_loss": "sum", "taml.class_weight_link": "shares"}


def set_weight(method, name, change):
    variable = method.variables.by_name[name]
    variable.assign(change(variable.numpy()))


def test_shares_make_the_inner_loss_a_weighted_mean_of_the_images(float64):
    support, omega = tiny_episode().support, np.array([0.3, -1.0, 0.5])

    def first_step_of_the_biases(changes):
        method = tiny_method("taml", "paper", changes | {"inner.steps": 1, "inner.step_size": 1})
        weights, task, beliefs = method.read_task(support)
        balance = method.infer.link(Latents(beliefs.gamma.mean(), omega, beliefs.z.mean()))
        step = method.inner.step_size_pace * weights["step_sizes/head/bias/factor"]
        return (method.adapt_task(weights, task, balance)["head/bias"] / step).numpy()

    # A head of zeros answers 1/3, so a bias moves by its class's share of the loss, less that.
    shares = softmax(omega + np.log([1, 4, 2]))
    np.testing.assert_allclose(first_step_of_the_biases(SUMMED), shares - 1 / 3)


def test_omega_has_a_slope_in_the_log_of_a_classs_size(float64):
    changes = {"taml.count_statistic": True, "taml.count_pace": 10}
    method, support = tiny_method("taml", "paper", changes), tiny_episode().support
    before = method.read_task(support)[2].omega.mean()
    set_weight(method, "posterior/omega/slope", lambda x: x - 0.1)
    change = (method.read_task(support)[2].omega.mean() - before).numpy()
    np.testing.assert_allclose(change - change[0], -np.log([1, 4, 2]), atol=1e-9)


def test_bounded_variables_cannot_run_away_and_z_can_scale_the_features():
    changes = {"taml.bound": 2, "taml.z_scales_features": True, "taml.z_gain": 0.5}
    infer = tiny_method("taml", "paper", changes).infer
    balance = infer.link(Latents(*(tf.fill([n], 1e3) for n in (1, 3, sum(infer.z_sizes)))))
    np.testing.assert_allclose(balance.class_weights, np.logaddexp(0, 2), rtol=1e-6)
    assert float(balance.init_scales["net/block1/scale"]) == pytest.approx(np.e)
    assert "head/kernel" not in balance.init_scales


def test_a_learned_temperature_raises_the_probabilities_to_a_power(float64):
    method = tiny_method("maml", "paper", {"network.learned_temperature": True})
    support, query = tiny_episode()
    squares = probabilities(method, support, query.inputs) ** 2
    set_weight(method, "head/sharpening", lambda x: x + np.log(2) / 10)
    np.testing.assert_allclose(
        probabilities(method, support, query.inputs), squares / squares.sum(1, keepdims=True)
    )


@pytest.mark.parametrize("relative", [True, False])
def test_relative_steps_adapt_a_kernel_alike_however_large_it_has_grown(relative, float64):
    changes = {"inner.relative_steps": relative, "inner.body_share": 1, "network.kernel_gain": 30}
    method, support = tiny_method("maml", "paper", changes), tiny_episode().support

    def relative_move():
        weights, name = method.variables.read(), "net/block1/kernel"
        task = method.learner.begin(weights, support)
        adapted = method.descend(task.initial, method.support_loss(weights, task))
        return np.linalg.norm(adapted[name] - weights[name]) / np.linalg.norm(weights[name])

    before = relative_move()
    set_weight(method, "net/block1/kernel", lambda x: 7 * x)
    assert relative_move() / before == pytest.approx(1 if relative else 1 / 49, rel=0.01)


@pytest.mark.parametrize(("steps", "differs"), [(1, False), (2, True)])
def test_simbas_fresh_noise_is_drawn_from_the_second_step_on(steps, differs):
    def loss(**changes):
        named = {f"simba.{key}": value for key, value in changes.items()} | {"inner.steps": steps}
        method = tiny_method("simba", "paper", named, "points")
        return float(method.episode_loss(tiny_episode(kind="points"), SEED, 0.0).by_group["loss"])

    assert (loss(fresh_noise=True) != loss()) == differs
    assert loss(input_dropout=0.5) != loss()
