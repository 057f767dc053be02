import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import accuracy_score, log_loss

from mbtool.metrics.bounds import error_certificate, pac_bayes_estimate
from mbtool.metrics.calibration import reliability
from mbtool.metrics.classification import ClassPredictions
from mbtool.metrics.intervals import mean_interval
from mbtool.metrics.predictions import paired_difference
from mbtool.metrics.regression import ValuePredictions


def binned(groups, bins):
    """Each group is (confidence, queries, how many of them are right)."""
    confidence = np.concatenate([[level] * count for level, count, _ in groups])
    correct = np.concatenate([np.arange(count) < right for _, count, right in groups])
    return reliability(confidence, correct, bins)


def test_ece_and_mce_worked_by_hand():
    # Gaps of 0.1 on 40 queries and of 0.2 on 60.
    result = binned([(0.6, 40, 28), (0.9, 60, 42)], bins=4)
    assert result.counts.tolist() == [0, 0, 40, 60]
    assert result.ece == pytest.approx(0.4 * 0.1 + 0.6 * 0.2)
    assert result.mce == pytest.approx(0.2)


def test_errors_in_one_bin_cancel():
    assert binned([(0.8, 50, 50), (1.0, 50, 40)], bins=4).ece == pytest.approx(0)


def test_a_thin_bin_counts_in_ece_but_not_in_mce():
    result = binned([(0.4, 10, 10), (0.9, 90, 81)], bins=4)
    assert result.ece == pytest.approx(0.1 * 0.6)
    assert result.mce == pytest.approx(0)
    assert binned([(0.4, 30, 30), (0.9, 90, 81)], bins=4).mce == pytest.approx(0.6)
    assert binned([(0.4, 29, 29)], bins=4).mce is None


def test_a_bin_holds_its_upper_edge():
    groups = [(0.0, 1, 0), (0.5, 2, 0), (1.0, 3, 0), (1.0000001, 1, 0)]
    assert binned(groups, bins=4).counts.tolist() == [1, 2, 0, 4]


def random_predictions(seed):
    labels = np.random.default_rng(0).integers(3, size=(20, 6))
    return ClassPredictions(
        np.log(np.random.default_rng(seed).dirichlet([1, 1, 1], (20, 6))), labels
    )


def test_accuracy_and_nll_agree_with_scikit_learn():
    predictions = random_predictions(1)
    truth, chances = (
        predictions.labels.ravel(),
        np.exp(predictions.log_probabilities).reshape(-1, 3),
    )
    assert predictions.per_episode()["nll"].mean() == pytest.approx(log_loss(truth, chances))
    assert predictions.per_episode()["accuracy"].mean() == pytest.approx(
        accuracy_score(truth, chances.argmax(1))
    )


def test_paired_interval_agrees_with_scipy():
    first, second = random_predictions(1), random_predictions(2)
    difference = paired_difference(first, second)
    nll, half_width = difference["nll"], difference["nll_ci95"]
    expected = stats.ttest_rel(
        first.per_episode()["nll"], second.per_episode()["nll"]
    ).confidence_interval()
    assert (nll - half_width, nll + half_width) == pytest.approx(tuple(expected))


def test_one_episode_has_no_interval():
    assert mean_interval(np.array([0.5])) == (0.5, None)


def test_regression_scores_of_a_forecast_that_is_twice_too_sure():
    targets = stats.norm(0, 2).ppf((np.arange(10_000) + 0.5) / 10_000).reshape(100, 100)
    forecast = (np.zeros_like(targets), np.ones_like(targets))
    scores = ValuePredictions(
        targets, *forecast, stats.norm.logpdf(targets), stats.norm.cdf(targets)
    ).scores(15)
    nominal = np.linspace(0.05, 0.95, 19)
    observed = stats.norm.cdf(stats.norm.ppf(nominal) / 2)
    assert scores["mse"] == pytest.approx(4, rel=1e-3)
    assert scores["nll"] == pytest.approx(2 + np.log(2 * np.pi) / 2, rel=1e-3)
    assert scores["coverage90"] == pytest.approx(0.589, abs=1e-3)
    assert scores["calibration_error"] == pytest.approx(np.abs(observed - nominal).mean(), abs=1e-3)


@pytest.mark.parametrize("truth", [0.02, 0.2, 0.5])
def test_the_certificate_holds_at_its_rate_on_coins(truth):
    errors = np.random.default_rng(0).binomial(200, truth, size=2000) / 200
    bounds = np.array([error_certificate(error, 200) for error in errors])
    assert np.mean(bounds < truth) <= 0.05
    assert np.median(bounds) < truth + np.sqrt(np.log(20) / 400) + 0.005  # as tight as Hoeffding


def test_the_certificate_at_the_extremes():
    assert error_certificate(0.0, 100) == pytest.approx(1 - 0.05 ** (1 / 100))
    assert error_certificate(1.0, 100) == 1


def test_equation_5_worked_by_hand():
    # log(m T / delta) = log(3 * 2 / (6 / e^4)) = 4, and 2 (m - 1) = 4: the roots are 1 and 2.
    estimate = pac_bayes_estimate(np.array([0.5, 1.5]), np.array([0.0, 12.0]), 3, 6 / np.e**4)
    assert estimate == pytest.approx((0.5 + 1 + 1.5 + 2) / 2)
