import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct

from mbtool.head import residuals

BLOCK = np.random.default_rng(0).normal(3, 1, (9, 14))
SPREAD = np.mean(np.sum((BLOCK - BLOCK.mean(axis=0)) ** 2, axis=1))


def log_variances(known, asked):
    """Of a Gaussian process with a linear kernel, and a flat prior on its intercept."""
    process = GaussianProcessRegressor(DotProduct(1e3), alpha=residuals.RIDGE, optimizer=None)
    process.fit(known / SPREAD**0.5, np.zeros(len(known)))
    return 2 * np.log(process.predict(asked / SPREAD**0.5, return_std=True)[1])


def test_a_residual_is_a_gaussian_process_variance():
    asked = np.random.default_rng(1).normal(3, 2, (5, 14))
    projection, _ = residuals.fit(BLOCK[None])
    found = residuals.log_residuals(projection, asked[None], np)
    assert found == pytest.approx(log_variances(BLOCK, asked), abs=1e-3)


def test_leaving_out_is_the_same_as_fitting_again():
    refitted = [log_variances(np.delete(BLOCK, n, axis=0), BLOCK[[n]])[0] for n in range(9)]
    assert residuals.fit(BLOCK[None])[1] == pytest.approx(refitted, abs=1e-3)
