"""Thresholds of prediction sets, against cases whose truth is known."""

import numpy as np
import pytest

from mbtool.heuristics.few_examples import set_thresholds
from mbtool.uncertainty.prediction_sets import conformal_threshold, fewest_for_coverage


@pytest.mark.parametrize(("images", "coverage"), [(9, 0.9), (30, 0.9), (100, 0.8), (40, 0.95)])
def test_the_threshold_covers_at_its_rate(images, coverage):
    # The scores are uniform, so a threshold's coverage is 1 minus the threshold.
    draws = np.random.default_rng(0).random((4000, images))
    covered = 1 - np.mean([conformal_threshold(each, coverage) for each in draws])
    assert coverage - 0.005 <= covered <= coverage + 1 / (images + 1) + 0.005


def test_too_few_images_lower_the_threshold():
    assert [fewest_for_coverage(coverage) for coverage in (0.5, 0.9, 0.99)] == [1, 9, 99]
    answers, labels = np.tile([0.7, *[0.06] * 5], (9, 1)), np.zeros(9, int)
    sizes = np.full(6, 9)
    assert set_thresholds(answers[:8], labels[:8], sizes, 0.9) == pytest.approx(np.full(6, 0.01))
    assert set_thresholds(answers, labels, sizes, 0.9) == pytest.approx(np.full(6, 0.7))
