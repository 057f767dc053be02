"""Paired intervals of the calibration scores, against plain resampling and repeated experiments."""

from dataclasses import fields, replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import special, stats

from mbtool.evaluation.pooling import difference
from mbtool.evaluation.results import Result
from mbtool.metrics.classification import ClassPredictions
from mbtool.metrics.regression import ValuePredictions

BINS = 5


def classifiers(rng, episodes, sharpnesses, queries=30):
    """Calibrated at a sharpness of 1. Episodes differ in difficulty."""
    logits = rng.normal(size=(episodes, queries, 3)) * rng.uniform(0.5, 3, (episodes, 1, 1))
    labels = np.argmax(logits + rng.gumbel(size=logits.shape), axis=-1)
    return [ClassPredictions(special.log_softmax(s * logits, -1), labels) for s in sharpnesses]


def regressors(rng, episodes, sharpnesses, queries=30):
    """Calibrated at a sharpness of 1. An episode's errors go together."""
    targets = 0.8 * rng.normal(size=(episodes, 1)) + 0.6 * rng.normal(size=(episodes, queries))
    beliefs = [stats.norm(0 * targets, 1 / s) for s in sharpnesses]
    return [
        ValuePredictions(targets, b.mean(), b.std(), b.logpdf(targets), b.cdf(targets))
        for b in beliefs
    ]


def compared(*pair):
    setup = SimpleNamespace(run="", episodes=len(pair[0].per_episode()["nll"]), bins=BINS)
    return difference(*([Result(setup, each, each.scores(BINS))] for each in pair))


@pytest.mark.parametrize("make", [classifiers, regressors])
def test_a_resample_scores_as_its_episodes_do(make):
    [whole] = make(np.random.default_rng(0), 6, [1.5])
    picked = [0, 0, 0, 2, 5, 5]
    arrays = {field.name: getattr(whole, field.name) for field in fields(whole)}
    part = replace(whole, **{name: a[picked] for name, a in arrays.items() if a is not None})
    resampled = whole.resampled(np.bincount(picked)[None], BINS)
    assert len(resampled) == 2
    for name, values in resampled.items():
        assert values == pytest.approx([part.scores(BINS)[name]])


@pytest.mark.parametrize(
    ("make", "name", "widest"),
    # The bootstrap errs wide on a maximum.
    [(classifiers, "ece", 1.3), (classifiers, "mce", 2), (regressors, "calibration_error", 1.3)],
)
def test_the_interval_has_the_width_of_repeated_experiments(make, name, widest):
    rng = np.random.default_rng(0)
    repeats = [compared(*make(rng, 100, [2, 3])) for _ in range(60)]
    gaps, half_widths = np.array([(each[name], each[f"{name}_ci95"]) for each in repeats]).T
    assert 0.8 < half_widths.mean() / (1.96 * gaps.std(ddof=1)) < widest


def test_runs_that_are_about_equally_well_calibrated_are_seldom_told_apart():
    rng = np.random.default_rng(0)
    repeats = [compared(*classifiers(rng, 100, [0.98, 1.02])) for _ in range(60)]
    assert np.mean([abs(each["ece"]) > each["ece_ci95"] for each in repeats]) <= 0.1


def test_too_few_episodes_or_queries_give_no_interval():
    rng = np.random.default_rng(0)
    assert compared(*classifiers(rng, 1, [1, 2]))["ece_ci95"] is None
    assert compared(*classifiers(rng, 4, [1, 2], queries=2))["mce_ci95"] is None
