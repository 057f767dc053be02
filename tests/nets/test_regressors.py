"""The ridge head, against scikit-learn."""

import numpy as np
import pytest
import tensorflow as tf
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct

from mbtool.nets.heads.regressors import LEAST_RIDGE, OFFSET_GAIN
from tests.tiny import tiny_episode, tiny_method


def test_the_ridge_head_is_a_gaussian_process_on_its_gated_features(float64):
    method = tiny_method("maml", "tuned", {"inner.steps": 0}, "points")
    (support, query), learner = tiny_episode(kind="points"), method.learner
    weights = method.variables.read()
    known, asked = (
        learner.embed(weights, learner.encode(weights, each.inputs)).numpy()
        for each in (support, query)
    )
    ridge = LEAST_RIDGE + np.exp(2 * weights["likelihood/log_noise"])
    process = GaussianProcessRegressor(DotProduct(0, "fixed"), alpha=ridge)
    process.fit(known, (support.targets.numpy() - 1) / 2)
    task = learner.begin(weights, support)
    losses = learner.support_losses(weights, task, nll=None) + np.log(2 * np.pi) / 2
    assert -np.sum(losses) == pytest.approx(process.log_marginal_likelihood_value_)

    def curve(offset):
        adapted = task.initial | {"head/offset": tf.constant(offset[:, None] / OFFSET_GAIN)}
        return asked @ learner.finish(adapted, task)["head/kernel"].numpy()[:, 0]

    mean, deviation = process.predict(asked, return_std=True)
    np.testing.assert_allclose(curve(np.zeros(4)), mean)
    np.testing.assert_allclose(
        np.linalg.norm([curve(each) - mean for each in np.eye(4)], axis=0), deviation
    )
