"""The head for an encoder's layers, against its definitions."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax

from mbtool.head.experts import Experts
from mbtool.head.posterior import Inference, first_weights

SHRINKAGE = 0.3


def task(width, shots=(1, 4, 6), blocks=3):
    rng = np.random.default_rng(0)
    labels = np.arange(len(shots)).repeat(shots)
    centres = rng.normal(size=(blocks, len(shots), width))
    return centres[:, labels] + rng.normal(size=(blocks, len(labels), width)), labels


def whitened_cosines(directions, labels, asked):
    means = np.stack([directions[labels == c].mean(axis=0) for c in range(labels.max() + 1)])
    residuals = directions - means[labels]
    whitened = np.linalg.solve(np.eye(len(asked)) + residuals.T @ residuals / SHRINKAGE, means.T)
    return asked @ whitened / np.sqrt(np.diag(means @ whitened))


@pytest.mark.parametrize("width", [5, 40], ids=["tall", "wide"])
def test_leaving_one_out_in_closed_form_is_refitting_without_it(width):
    blocks, labels = task(width)
    experts = Experts(blocks, np.eye(3)[labels], SHRINKAGE, np)
    centred = blocks - experts.centre
    found = experts.leave_one_out()
    for block, directions in enumerate(centred / np.linalg.norm(centred, axis=2, keepdims=True)):
        everyone = whitened_cosines(directions, labels, directions[3])
        np.testing.assert_allclose(directions[3] @ experts.kernel[block], everyone, atol=1e-6)
        for row in range(1, len(labels)):
            kept = np.arange(len(labels)) != row
            expected = whitened_cosines(directions[kept], labels[kept], directions[row])
            np.testing.assert_allclose(found[block, row], expected, atol=1e-6)


def test_z_is_the_mode_of_its_posterior_and_turns_away_from_a_useless_block():
    blocks, labels = task(40, shots=(12, 12, 12))
    blocks[0] = np.random.default_rng(1).normal(size=blocks[0].shape)
    blocks[1:] += 2 * np.random.default_rng(2).normal(size=blocks[1:].shape)
    members, weights = np.eye(3)[labels], first_weights(3)
    cosines = Experts(blocks, members, SHRINKAGE, np).leave_one_out()
    inference = Inference(weights, cosines, members, np.ones(len(labels)), np)
    z, covariance = inference._laplace(adapt_z=True)
    prior = np.diag(np.exp(2 * weights["z/log_deviation"]))
    prior += np.exp(2 * weights["z/log_shared_deviation"])

    def energy(z):
        gap, logits = z - weights["z/shared_mean"], np.tensordot(np.exp(z), inference.scores, 1)
        return gap @ np.linalg.solve(prior, gap) / 2 - np.sum(members * log_softmax(logits, axis=1))

    np.testing.assert_allclose(z, minimize(energy, z * 0).x, atol=0.1)
    assert z[0] < z[1:].min() and (np.diag(covariance) < np.diag(prior)).all()
