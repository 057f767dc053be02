import numpy as np
import pytest
from scipy import stats

from mbtool.inference import Sample
from mbtool.uncertainty import sampling
from mbtool.uncertainty.decisions import Limits, rule_for
from mbtool.uncertainty.source_intervals import share_in_source


@pytest.mark.parametrize("hits", [0, 3, 20])
def test_with_equal_weights_the_interval_is_the_exact_binomial_one(hits):
    expected = stats.binomtest(hits, 20).proportion_ci()
    assert share_in_source(np.ones(20), np.arange(20) < hits).interval == pytest.approx(expected)


@pytest.mark.parametrize("picked", [0, 30])
def test_a_small_folders_check_covers_its_source(picked):
    """The folder's least sure images were labelled first, so those that are left flatter it."""
    rng, covered = np.random.default_rng(0), []
    truths = rng.choice(2, 50_000, p=[0.7, 0.3])
    second = 1 / (1 + np.exp(-2.4 * rng.normal(2.4 * truths - 1.2)))
    answers, unknown = np.stack([1 - second, second], axis=1), np.zeros(len(truths))
    is_wrong = answers.argmax(axis=1) != truths
    for _ in range(200):
        folder = rng.choice(len(truths), 150)
        taught, folder = np.split(folder[answers[folder].max(axis=1).argsort()], [picked])
        labelled = dict(zip("01", np.bincount(truths[taught], minlength=2).tolist(), strict=True))
        chances = sampling.chances_for(answers[folder], 100)
        rows = sampling.draw(answers[folder], chances, rng)
        verdicts = {str(row): str(truths[folder[row]]) for row in rows}
        sample = (list(verdicts), ["0", "1"], labelled, Limits(0.1), 1.0, None, [])
        drawn = Sample(*sample, answers[folder], unknown[folder], chances, rows)
        source = drawn.report(verdicts).source
        accepted = rule_for(drawn.evidence(verdicts), 1.0, Limits(0.1)).accepts(answers, unknown)
        pairs = [
            (source.error, is_wrong),
            (source.accepted_error, is_wrong[accepted]),
            (source.per_class["1"].recall, ~is_wrong[truths == 1]),
            (source.per_class["1"].precision, ~is_wrong[answers.argmax(axis=1) == 1]),
        ]
        covered.append(
            [not x.interval or x.interval[0] <= hits.mean() <= x.interval[1] for x, hits in pairs]
        )
    assert np.mean(covered, axis=0).min() >= 0.94
