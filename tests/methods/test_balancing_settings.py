"""The settings that give each of TAML's variables its job, and keep the body adapting."""

import numpy as np
import pytest
import tensorflow as tf
from scipy.special import expit

from mbtool.methods.taml.inference_network import Latents
from tests.tiny import SEED, probabilities, tiny_episode, tiny_method


def set_weight(method, name, change):
    variable = method.variables.by_name[name]
    variable.assign(change(variable.numpy()))


def test_omega_has_a_slope_in_the_log_of_a_classs_size(float64):
    method, support = tiny_method("taml", "paper"), tiny_episode().support
    before = method.read_task(support)[2].omega.mean()
    set_weight(method, "posterior/omega/slope", lambda x: x - 0.1)
    change = (method.read_task(support)[2].omega.mean() - before).numpy()
    np.testing.assert_allclose(change - change[0], -np.log([1, 4, 2]), atol=1e-9)


def test_deterministic_variables_cannot_run_away():
    infer = tiny_method("taml", "paper", {"taml.deterministic": True, "taml.bound": 2}).infer
    balance = infer.link(Latents(*(tf.fill([n], 1e3) for n in (1, 3, sum(infer.z_sizes)))))
    assert float(balance.step_decay) == pytest.approx(expit(2))
    np.testing.assert_allclose(balance.init_scales["net/block1/kernel"], np.logaddexp(0, 2))


def test_a_learned_temperature_raises_the_probabilities_to_a_power(float64):
    method = tiny_method("maml", "paper")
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

    assert (loss(fresh_noise=True) != loss(fresh_noise=False)) == differs
    assert loss(input_dropout=0.5) != loss()
