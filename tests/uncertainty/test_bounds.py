import math

import numpy as np
import pytest
from scipy import stats

from mbtool.uncertainty import doubt_bound, error_bound, miss_bound, sampling
from mbtool.uncertainty.decisions import Limits, Rule, rule_for
from mbtool.uncertainty.evidence import NO_CLASS, Evidence


def evidence_of(confidence, wrong, weights=None):
    """Every answer is class 0."""
    confidence = np.asarray(confidence, float)
    weights = np.ones(len(confidence)) if weights is None else weights
    probabilities = np.stack([confidence, 1 - confidence], axis=1)
    return Evidence(probabilities, 0 * confidence, np.asarray(wrong, int), weights)


def test_with_equal_weights_the_risk_is_the_binomial_one():
    wrong = np.random.default_rng(0).random(80) < 0.08
    expected = stats.binom.cdf(np.cumsum(wrong), np.arange(1, 81), 0.1)
    assert error_bound.risks_of(np.ones(80), wrong, 0.1) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("max_error", [0.01, 0.05, 0.1, 0.3])
def test_the_fewest_labels_are_the_first_to_pass(max_error):
    for errors in range(6):
        count = error_bound.fewest_labels(errors, max_error)
        assert stats.binom.cdf(errors, count, max_error) <= 0.1
        assert stats.binom.cdf(errors, count - 1, max_error) > 0.1


def test_22_right_answers_back_a_tenth_and_14_lack_8():
    def right(count):
        return evidence_of(np.linspace(0.6, 1, count), np.zeros(count))

    assert error_bound.least_confidence(right(22), 0.1) == 0
    assert error_bound.least_confidence(right(21), 0.1) == math.inf
    assert error_bound.least_confidence(right(0), 0.1) == math.inf
    assert error_bound.labels_lacking(right(14), 0.1) == 8


def test_equally_sure_answers_are_tested_together():
    wrong = np.arange(60) >= 40  # the first 22 alone would pass
    assert error_bound.least_confidence(evidence_of(np.ones(60), wrong), 0.1) == math.inf


@pytest.mark.parametrize(
    "chance_of_error",
    [
        lambda doubt: doubt,
        lambda doubt: 0.11 + 0 * doubt,  # the hardest case: every threshold is just too lenient
        lambda doubt: np.where(doubt < 0.05, 0.25, 0.02),  # the surest answers are the worst
    ],
)
@pytest.mark.parametrize("count", [40, 150])
def test_the_bound_fails_in_at_most_a_tenth_of_uneven_samples(chance_of_error, count):
    rng, failures = np.random.default_rng(1), 0
    doubt = rng.beta(0.6, 3, 1500) / 2
    folder = evidence_of(1 - doubt, rng.random(1500) < chance_of_error(doubt))
    chances = sampling.chances_for(folder.probabilities, count)
    folder = folder._replace(weights=sampling.weights_of(chances))
    for _ in range(300):
        rows = sampling.draw(folder.probabilities, chances, rng)
        accepted = folder.confidence >= error_bound.least_confidence(folder.where(rows), 0.1)
        failures += folder.is_wrong[accepted].sum() > 0.1 * accepted.sum()
    assert failures <= 30


def test_60_verdicts_accept_most_of_what_a_good_classifier_says():
    rng, shares = np.random.default_rng(2), []
    for _ in range(100):
        doubt = np.minimum(rng.beta(0.3, 5.7, 600), 0.5)  # 95% right
        folder = evidence_of(1 - doubt, rng.random(600) < doubt)
        chances = sampling.chances_for(folder.probabilities, 60)
        folder = folder._replace(weights=sampling.weights_of(chances))
        sample = folder.where(sampling.draw(folder.probabilities, chances, rng))
        shares.append(np.mean(folder.confidence >= error_bound.least_confidence(sample, 0.1)))
    assert np.mean(shares) >= 0.7


def test_one_unlucky_error_among_the_surest_does_not_end_the_second_rule():
    confidence = np.r_[np.linspace(0.999, 0.99, 30), np.linspace(0.7, 0.5001, 15)]
    known = evidence_of(confidence, np.isin(np.arange(45), [3, *range(30, 45, 3)]))
    assert rule_for(known, 1.0, Limits(0.1)).least_confidence == math.inf
    # Six errors may be 18.1 by Garwood's limit, or 2.93 times the 6.17 expected. That allows
    # a mean doubt of 0.034, which the 33 surest answers have, and the 34 surest do not.
    least = rule_for(known, 1.0, Limits(0.1), is_check=False).least_confidence
    assert least == pytest.approx(confidence[32])


@pytest.mark.parametrize(("count", "wrong"), [(0, []), (21, []), (40, [0, 1, 2, 3, 4])])
def test_the_second_rule_neither_replaces_labels_nor_overrules_them(count, wrong):
    confidence = np.r_[np.linspace(1, 0.999, count), np.full(2 * count, 0.5)]
    known = evidence_of(confidence, np.isin(np.arange(3 * count), wrong))
    assert doubt_bound.least_confidence(known, 0.1) == math.inf


def skewed_answers(rng, truths):
    """From a classifier that leans to class 0."""
    logits = rng.normal(size=(len(truths), 3)) + 2 * np.eye(3)[truths] + [1.5, 0, 0]
    probabilities = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    return Evidence(probabilities, np.zeros(len(truths)), truths, np.ones(len(truths)))


def test_a_rare_class_is_missed_as_often_as_allowed_and_no_more():
    rng, missed = np.random.default_rng(3), []
    rare = skewed_answers(rng, np.full(2000, 2))
    for _ in range(400):
        known = skewed_answers(rng, np.repeat([0, 1, 2], [60, 60, 19]))
        rule = rule_for(known, 1.0, Limits(max_miss=0.1))
        missed.append(np.mean(rule.accepts(rare.probabilities, rare.unknown) & rare.is_wrong))
    assert rare.is_wrong.mean() > 0.3
    assert 0.06 < np.mean(missed) < 0.105


def test_a_class_of_too_few_labels_is_never_ruled_out():
    known = skewed_answers(np.random.default_rng(4), np.repeat([0, 1, 2], [30, 30, 8]))
    accepted = rule_for(known, 1.0, Limits(max_miss=0.1)).accepts(*known[:2])
    assert set(known.probabilities[accepted].argmax(axis=1)) == {2}
    assert miss_bound.labels_lacking(known, 0.1).tolist() == [0, 0, 1]


def test_a_stranger_is_an_error_unless_it_is_called_unknown():
    known = evidence_of(np.linspace(1, 0.9, 30), [NO_CLASS] * 5 + [0] * 25)
    assert rule_for(known, 0.5, Limits(0.1)).least_confidence == math.inf
    known.unknown[:5] = 0.8
    decisions = rule_for(known, 0.5, Limits(0.1)).decisions(*known[:2])
    assert decisions.tolist() == ["unknown"] * 5 + ["accept"] * 25


def test_an_answer_that_ties_with_another_class_is_never_accepted():
    lenient = Rule(strange_above=1.0, ruled_out_below=np.full(2, np.inf))
    answers = np.array([[0.5, 0.5], [0.51, 0.49]])
    assert lenient.decisions(answers, np.zeros(2)).tolist() == ["review", "accept"]
