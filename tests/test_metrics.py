import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import accuracy_score, log_loss

from mbtool.metrics.calibration import reliability
from mbtool.metrics.classification import Predictions, paired_difference
from mbtool.metrics.intervals import mean_interval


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
    return Predictions(np.log(np.random.default_rng(seed).dirichlet([1, 1, 1], (20, 6))), labels)


def test_accuracy_and_nll_agree_with_scikit_learn():
    predictions = random_predictions(1)
    truth, chances = (
        predictions.labels.ravel(),
        np.exp(predictions.log_probabilities).reshape(-1, 3),
    )
    assert predictions.nll_per_episode.mean() == pytest.approx(log_loss(truth, chances))
    assert predictions.accuracy_per_episode.mean() == pytest.approx(
        accuracy_score(truth, chances.argmax(1))
    )


def test_paired_interval_agrees_with_scipy():
    first, second = random_predictions(1), random_predictions(2)
    _, nll = paired_difference(first, second)
    expected = stats.ttest_rel(first.nll_per_episode, second.nll_per_episode).confidence_interval()
    assert (nll.mean - nll.ci95, nll.mean + nll.ci95) == pytest.approx(tuple(expected))


def test_one_episode_has_no_interval():
    assert mean_interval(np.array([0.5])) == (0.5, None)
