import itertools

import numpy as np
import pytest
from scipy import stats

from mbtool.uncertainty.error_count import Steps, log_wealth, most_errors, risk_of_check


def test_against_the_true_count_the_mean_wealth_stays_one():
    weights, errors = np.array([1, 1, 2.5, 4, 1.5, 1]), np.array([1.0, 0, 1, 0, 0, 1])
    is_drawn, means = np.array([True, False, True, True]), np.zeros(4)
    for first, *later in itertools.permutations(range(6), 3):
        chosen = min({*range(6)} - {first})  # by any rule that knows only the past
        if chosen in later:
            continue
        rows = [first, chosen, *later]
        pools = weights.sum() - np.cumsum(weights[rows]) + weights[rows]
        chance = np.prod((weights[rows] / pools)[is_drawn])
        steps = Steps(weights[rows], errors[rows], is_drawn)
        means += chance * np.exp(log_wealth(6, weights.sum(), steps, 3))
    assert means == pytest.approx(1)


@pytest.mark.parametrize("errors_lie", ["among the surest", "among the doubtful", "anywhere"])
def test_the_bound_holds_at_every_look_at_once(errors_lie):
    rng, weights, failures = np.random.default_rng(0), np.linspace(1, 4, 300), 0
    places = {"among the surest": range(30), "among the doubtful": range(270, 300)}
    errors = np.isin(np.arange(300), places.get(errors_lie, range(0, 300, 10))).astype(float)
    for _ in range(400):
        order = np.argsort(rng.exponential(size=300) / weights)
        steps = Steps(weights[order], errors[order], np.ones(300, bool))
        failures += most_errors(300, weights.sum(), steps, 0.1) < 30
    assert failures <= 40


def test_with_no_error_it_is_nearly_the_hypergeometric_bound():
    exact = max(x for x in range(500) if stats.hypergeom.pmf(0, 500, x, 60) > 0.1)
    steps = Steps(np.ones(60), np.zeros(60), np.ones(60, bool))
    assert exact <= most_errors(500, 500, steps, 0.1) <= 1.6 * exact


def test_all_checks_together_keep_the_risk():
    assert sum(risk_of_check(number, 0.1) for number in range(10_000)) == pytest.approx(0.1, 1e-4)
