"""The heads, against their formulas in NumPy."""

import numpy as np
import pytest

from mbtool.methods import build_method, preset_for
from mbtool.settings.overrides import override
from tests.tiny import EPISODES, INPUTS, SEED, probabilities, tiny_episode, tiny_method

PRESETS = ("tuned", "paper")
both_presets = pytest.mark.parametrize("preset", PRESETS)


@both_presets
def test_transductive_answers_do_depend_on_the_batch(preset):
    method = tiny_method("maml", preset, {"network.transductive": True})
    support, query = tiny_episode()
    some, every = (probabilities(method, support, query.inputs[:n]) for n in (2, 6))
    assert np.abs(some - every[:2]).max() > 1e-3


def test_protonet_of_the_paper_is_a_softmax_of_squared_distances():
    method, (support, query) = tiny_method("protonet", "paper"), tiny_episode()
    posterior = method.adapt(support, SEED, 0)
    known, asked = (method.embed(posterior, each.inputs).numpy() for each in (support, query))
    means = np.array([known[support.targets == label].mean(0) for label in range(3)])
    closeness = np.exp(-((asked[:, None] - means) ** 2).sum(-1))
    np.testing.assert_allclose(
        probabilities(method, support, query.inputs),
        closeness / closeness.sum(1, keepdims=True),
        atol=1e-5,
    )


@pytest.mark.parametrize("shots", [(1, 4, 2), (1, 14, 9)], ids=["few", "more than features"])
def test_tuned_head_is_a_cosine_under_the_shrunk_within_class_precision(shots, float64):
    method, (support, query) = tiny_method("protonet", "tuned"), tiny_episode(shots)
    posterior, labels = method.adapt(support, SEED, 0), support.targets.numpy()
    weights = method.variables.read() | posterior
    known, asked = (method.learner.net(weights, each.inputs).numpy() for each in (support, query))

    def means(rows):
        return np.array([rows[labels == label].mean(0) for label in range(3)])

    def unit(rows):
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    centre = means(known).mean(0)
    residuals = unit(known - centre) - means(unit(known - centre))[labels]
    scatter = residuals.T @ residuals / method.recipe.network.shrinkage
    values, vectors = np.linalg.eigh(np.eye(len(scatter)) + scatter)
    known, asked = (unit((each - centre) @ vectors / np.sqrt(values)) for each in (known, asked))
    odds = np.exp(np.exp(weights["head/log_sharpness"]) * asked @ unit(means(known)).T)
    np.testing.assert_allclose(
        probabilities(method, support, query.inputs), odds / odds.sum(1, keepdims=True), atol=1e-9
    )


@pytest.mark.parametrize("name", ["maml", "meta-sgd"])
def test_a_balanced_step_from_a_zero_head_gives_the_centred_class_means(name, float64):
    changes = {"inner.steps": 1, "inner.balanced": True}
    recipe = override(preset_for(name, "paper", "images"), changes)
    method, (support, _) = build_method(name, recipe, INPUTS, EPISODES, seed=0), tiny_episode()
    features = method.learner.net.fit(method.variables.read(), *support)[0].numpy()
    means = np.array([features[support.targets == label].mean(0) for label in range(3)])
    np.testing.assert_allclose(
        method.adapt(support, SEED, 0)["sampled/head/kernel"][0],
        recipe.inner.step_size * (means - means.mean(0)).T / 3,
        atol=1e-7,
    )
