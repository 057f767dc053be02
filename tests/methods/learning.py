"""What it takes for a method to count as learning."""

import numpy as np
import tensorflow as tf

from mbtool.methods.base.tracing import seed_for
from tests.tiny import SEED

MOST_STEPS, STEPS_BETWEEN_LOOKS = 400, 10


def error_against_chance(method, episode):
    """The queries' NLL or squared error, as a share of that of a guess which ignores the inputs."""
    support, (inputs, targets) = tf.nest.map_structure(tf.convert_to_tensor, episode)
    predictive, targets = method.predict(method.adapt(support, SEED, 0), inputs), np.array(targets)
    if method.inputs.is_regression:
        return np.mean((predictive.mean().numpy() - targets) ** 2) / targets.var()
    return -np.mean(predictive.log_prob(targets)) / np.log(targets.max() + 1)


def assert_learns(steps, episode):
    """Training on the task must halve both the error of chance and the method's own at the start.

    It is judged by its answers, since a loss can fall while they stay at chance.
    """
    method = steps[0].method
    errors = [error_against_chance(method, episode)]
    for number in range(1, MOST_STEPS + 1):
        for step in steps:
            step.run(episode, seed_for(0, number), 0.1)
        if number % STEPS_BETWEEN_LOOKS == 0:
            errors.append(error_against_chance(method, episode))
            if errors[-1] < min(errors[0], 1) / 2:
                return
    raise AssertionError(
        f"It did not learn. Against chance, its errors were {np.round(errors, 2)}."
    )
