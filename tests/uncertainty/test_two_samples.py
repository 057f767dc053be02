import numpy as np
import pytest
from scipy import stats

from mbtool.uncertainty.two_samples import Kinds, means_differ, share_rises


def test_the_means_p_value_is_hotellings_on_normal_data():
    rng = np.random.default_rng(0)
    first, second = rng.normal(size=(80, 4)), rng.normal(0.15, 1, (50, 4))
    pooled = (79 * np.cov(first.T) + 49 * np.cov(second.T)) / 128
    away = first.mean(axis=0) - second.mean(axis=0)
    squared = 80 * 50 / 130 * away @ np.linalg.solve(pooled, away)
    expected = stats.f.sf(squared * 125 / (128 * 4), 4, 125)
    assert means_differ(first, second) == pytest.approx(expected, abs=0.04)


def test_shares_from_one_source_seldom_differ_and_a_tripled_class_does():
    rng, usual = np.random.default_rng(0), [0.6, 0.29, 0.1, 0.01]

    def drawn(count, shares):
        is_answer = np.eye(4, dtype=bool)[rng.choice(4, count, p=shares)]
        return Kinds(is_answer + rng.normal(0, 0.2, is_answer.shape), is_answer)

    def tests(later):
        return [share_rises(drawn(300, usual), drawn(100, later)) for _ in range(100)]

    assert np.mean([chance <= 0.05 for chance, _ in tests(usual)]) <= 0.1
    assert np.mean([x <= 0.05 and risen == 2 for x, risen in tests([0.47, 0.22, 0.3, 0.01])]) > 0.9
