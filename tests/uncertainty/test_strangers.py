import numpy as np
import pytest

from mbtool.heuristics.few_examples import anomaly_cutoff


@pytest.mark.parametrize("count", [6, 25, 200])
def test_one_member_in_twenty_is_called_unknown(count):
    drawn = np.random.default_rng(0).normal(0.5, 0.05, (2000, count + 1))
    assert np.mean([row[0] > anomaly_cutoff(row[1:]) for row in drawn]) == pytest.approx(
        0.05, abs=0.015
    )


def test_two_examples_that_disagree_do_not_excuse_every_stranger():
    assert anomaly_cutoff(np.array([0.2, 0.6])) == 0.95
