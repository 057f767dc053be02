"""A task's own temperature, against cases whose truth is known."""

import numpy as np
import pytest
import tensorflow as tf
from scipy import special

from mbtool.episode import Examples
from mbtool.methods import METHODS
from mbtool.methods.base import task_temperature
from mbtool.methods.base.task_temperature import LOG_FACTORS, LOG_PRIOR, TaskTemperature
from tests.tiny import SEED, probabilities, tiny_episode, tiny_method


@pytest.mark.parametrize("name", METHODS)
def test_the_head_on_features_answers_as_the_whole_method(name):
    method, (support, query) = tiny_method(name, "tuned"), tiny_episode()
    staged = TaskTemperature(method)
    moments, known = staged.read_support(support)
    np.testing.assert_allclose(
        probabilities(staged.head, known, staged.features(moments, query.inputs)),
        probabilities(method, support, query.inputs),
        atol=1e-4,
    )


@pytest.mark.parametrize("preset", ["tuned", "paper"])
def test_the_temperature_posterior_against_plain_leave_one_out(preset, float64):
    # Two images a class: each fold is then one image of each, and all weigh the same.
    method, (support, query) = tiny_method("maml", preset), tiny_episode((2, 2, 1))
    wrapped, factors = TaskTemperature(method), np.exp(LOG_FACTORS)[:, None, None]
    _, known = wrapped.read_support(support)
    fold_of, log_weights = task_temperature.folds_by_content(known, 5).numpy(), LOG_PRIOR.copy()
    assert sorted(fold_of[:2]) == sorted(fold_of[2:4]) == [0, 1] and fold_of[4] == -1
    for fold in (0, 1):
        rest = Examples(known.inputs[fold_of != fold], known.targets[fold_of != fold])
        logits = np.log(probabilities(wrapped.head, rest, known.inputs[fold_of == fold]))
        log_weights += special.log_softmax(factors * logits, axis=-1)[:, [0, 1], [0, 1]].sum(1)
    each = special.softmax(factors * np.log(probabilities(method, support, query.inputs)), axis=-1)
    np.testing.assert_allclose(
        probabilities(wrapped, support, query.inputs),
        np.tensordot(special.softmax(log_weights), each, 1),
        atol=1e-7,
    )


def test_labels_that_mean_nothing_make_it_unsure():
    method, (support, query) = tiny_method("protonet", "tuned"), tiny_episode((20, 20, 20), 10)
    support = Examples(support.inputs, tf.constant(np.arange(60) % 3, tf.int32))
    sure, unsure = (
        probabilities(each, support, query.inputs, seed=SEED).max(axis=1).mean()
        for each in (method, TaskTemperature(method))
    )
    assert sure > 0.7 and unsure < 0.5
