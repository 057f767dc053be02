import math

import numpy as np
import pytest
from scipy import special, stats

from mbtool.uncertainty import error_bound, miss_bound, sampling
from mbtool.uncertainty.audit import Audit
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


@pytest.mark.parametrize("count", [150, 300])
def test_the_limit_holds_when_some_errors_have_nothing_to_do_with_confidence(count):
    rng, failures = np.random.default_rng(5), 0
    doubt = np.minimum(rng.beta(0.3, 1.5, 20_000), 0.5)
    source = evidence_of(1 - doubt, rng.random(20_000) < 0.1 + 0.9 * doubt)
    for _ in range(300):
        rule = rule_for(source.where(rng.choice(20_000, count)), 1.0, Limits(0.1))
        accepted = rule.accepts(source.probabilities, source.unknown)
        failures += source.is_wrong[accepted].sum() > 0.1 * accepted.sum()
    assert failures <= 30


def test_the_limit_holds_though_the_hard_class_has_few_examples():
    rng, failures = np.random.default_rng(8), {"as given": 0, "by shares": 0}
    for _ in range(200):
        truths = np.repeat([0, 1], [60, 3])
        is_wrong = rng.random(63) < 0.4 * truths  # so a fifth of an even folder is wrong
        known = Evidence(np.eye(2)[truths ^ is_wrong], np.zeros(63), truths, np.ones(63))
        for name, shares in (("as given", None), ("by shares", np.full(2, 0.5))):
            failures[name] += rule_for(known, 1.0, Limits(0.1), shares).least_confidence <= 1
    assert failures["as given"] > 100 and failures["by shares"] == 0
    assert known.stratified(np.array([0.8, 0.2])).totals() == pytest.approx([12, 3])


def test_both_limits_at_once_hold_and_so_does_the_interval():
    rng, outcomes = np.random.default_rng(6), []
    truths = rng.integers(20, size=2000)
    probabilities = special.softmax(
        3.3 * (rng.normal(size=(2000, 20)) + 3.3 * np.eye(20)[truths]), 1
    )
    chances = sampling.chances_for(probabilities, 160)
    folder = Evidence(probabilities, np.zeros(2000), truths, sampling.weights_of(chances))
    for _ in range(100):
        rows = sampling.draw(probabilities, chances, rng)
        accepted = rule_for(folder.where(rows), 1.0, Limits(0.06, 0.25)).accepts(*folder[:2])
        error = folder.is_wrong[accepted].sum() / max(accepted.sum(), 1)
        low, high = Audit(probabilities, chances, rows, truths[rows]).error(accepted).interval or (
            0,
            0,
        )
        missed = np.bincount(truths, accepted & folder.is_wrong) / np.bincount(truths)
        outcomes.append((accepted.mean(), error > 0.06, low <= error <= high, missed.max()))
    accepted, over, covered, missed = np.mean(outcomes, axis=0)
    assert accepted > 0.4 and over <= 0.1 and covered >= 0.95 and missed <= 0.25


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
    assert miss_bound.labels_lacking(known, 0.1) == {2: 1}


@pytest.mark.parametrize("max_error", [None, 0.4])
def test_a_class_that_the_classifier_lacks_is_protected_too(max_error):
    def answers(counts):
        known = skewed_answers(rng, np.repeat([0, 1, 2, 0], counts))
        known.truths[-counts[-1] :] = NO_CLASS  # which looks just like class 0
        return known

    rng, limits = np.random.default_rng(7), Limits(max_error, 0.2)
    others = answers([0, 0, 0, 2000])
    rules = (rule_for(answers([60, 60, 60, 14]), 1.0, limits) for _ in range(200))
    assert 0.05 < np.mean([each.accepts(*others[:2]).mean() for each in rules]) < 0.21
    too_few = answers([60, 60, 60, 3])
    assert not rule_for(too_few, 1.0, limits).accepts(*others[:2]).any()
    assert miss_bound.labels_lacking(too_few, 0.2) == {NO_CLASS: 1}


@pytest.mark.parametrize(
    ("flagged", "passed", "accepts"), [(0, 0, False), (9, 0, True), (8, 2, False)]
)
def test_one_class_is_accepted_only_once_enough_of_another_were_flagged(flagged, passed, accepts):
    truths = np.repeat([0, NO_CLASS], [40, flagged + passed])
    unknown = np.repeat([0.1, 0.9, 0.1], [40, flagged, passed])
    known = Evidence(np.ones((len(truths), 1)), unknown, truths, np.ones(len(truths)))
    assert rule_for(known, 0.5, Limits(max_miss=0.1)).accepts(*known[:2])[0] == accepts


def test_with_no_limit_a_stranger_is_unknown_and_nothing_is_accepted():
    known = evidence_of(np.linspace(1, 0.9, 30), [0] * 30)
    decisions = rule_for(known, 0.5, Limits()).decisions(np.eye(2), np.array([0.2, 0.8]))
    assert decisions.tolist() == [None, "unknown"]


def test_a_stranger_is_an_error_unless_it_is_called_unknown():
    known = evidence_of(np.linspace(1, 0.9, 30), [NO_CLASS] * 5 + [0] * 25)
    assert rule_for(known, 0.5, Limits(0.1)).least_confidence == math.inf
    known.unknown[:5] = 0.8
    decisions = rule_for(known, 0.5, Limits(0.1)).decisions(*known[:2])
    assert decisions.tolist() == ["unknown"] * 5 + ["accept"] * 25


def test_an_answer_that_ties_with_another_class_is_never_accepted():
    lenient = Rule(cutoff=1.0, ruled_out_below=np.full(2, np.inf))
    answers = np.array([[0.5, 0.5], [0.51, 0.49]])
    assert lenient.decisions(answers, np.zeros(2)).tolist() == ["review", "accept"]


def test_all_the_looks_of_a_check_share_one_risk():
    risks = (error_bound.risk_of_look(number, error_bound.FIRST_LOOK) for number in range(50))
    assert sum(risks) == pytest.approx(error_bound.RISK)
