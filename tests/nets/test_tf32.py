"""Recent GPUs round the factors of each product to ten bits. No factorisation may fail by that."""

import numpy as np
import pytest
import tensorflow as tf

from mbtool.episode import Examples, InputFormat
from mbtool.nets.heads.regressors import RidgeRegressor
from mbtool.nets.heads.whitening import whitening_for
from mbtool.nets.learner import Task
from mbtool.nets.weights import Variables
from mbtool.settings.recipe import Regressor


def rounded(values):
    return ((np.asarray(values, "f4").view("u4") + 0x1000) & 0xFFFFE000).view("f4")


@pytest.fixture(autouse=True)
def tf32(monkeypatch):
    def matmul(first, second, exact=tf.matmul, **options):
        return exact(rounded(first), rounded(second), **options)

    monkeypatch.setattr(tf, "matmul", matmul)


@pytest.mark.parametrize(("points", "ridge"), [(5, 1e-4), (5, 5e-3), (30, 5e-3)])
def test_the_ridge_head_still_gives_the_posterior_mean(points, ridge):
    settings = Regressor((8,), "silu", "ridge", standardise=False, noise=0.1)
    learner = RidgeRegressor(settings, InputFormat(1, 1, False, "points"), Variables(seed=0))
    rng = np.random.default_rng(0)
    adapted = {"head/context": tf.zeros([1, 4]), "head/offset": tf.zeros([8, 1])}
    context = {"head/gating": tf.zeros([4, 8]), "head/ridge": tf.constant(ridge)}
    for _ in range(40):
        encoded = np.float32(rng.normal(size=(points, 3)) @ rng.normal(size=(3, 8)))
        targets = np.float32(encoded @ rng.normal(size=8) / 4)
        task = Task(Examples(tf.constant(encoded), tf.constant(targets)), context, adapted)
        assert np.isfinite(learner.support_losses(context | adapted, task, None)).all()
        features = np.float64(encoded) / 2  # the gates are half open
        exact = np.linalg.solve(features.T @ features + ridge * np.eye(8), features.T @ targets)
        found = learner.finish(adapted, task)["head/kernel"].numpy()[:, 0]
        np.testing.assert_allclose(features @ found, features @ exact, atol=0.02)


@pytest.mark.parametrize("shape", [(80, 512), (600, 64)], ids=["by examples", "by features"])
@pytest.mark.parametrize("shrinkage", [1.0, 0.01])
def test_whitening_still_inverts_the_scatter(shape, shrinkage):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(shape[0], 5)) @ rng.normal(size=(5, shape[1]))  # of low rank
    rows /= np.linalg.norm(rows, axis=1, keepdims=True) * np.sqrt(shrinkage)
    root = whitening_for(tf.constant(rows, tf.float32))(tf.eye(shape[1])).numpy()
    exact = np.linalg.inv(np.eye(shape[1]) + rows.T @ rows)
    np.testing.assert_allclose(root @ root.T, exact, atol=0.02)
