import numpy as np
import pytest
from scipy import stats

from mbtool.uncertainty import sampling
from mbtool.uncertainty.audit import Audit


def dull_folder(images=600):
    """Answers that are too sure, and the truths, of which the classifier lacks the last."""
    rng = np.random.default_rng(0)
    truths = rng.choice(4, images, p=[0.85, 0.1, 0.03, 0.02])
    logits = 2 * (rng.normal(size=(images, 3)) + 2.5 * np.eye(4, 3)[truths] + [0.8, 0, 0])
    probabilities = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    return np.pad(probabilities, [(0, 0), (0, 1)]), truths


@pytest.mark.parametrize("count", [1, 12, 39, 40])
def test_each_image_is_drawn_as_often_as_its_chance_says(count):
    probabilities, rng = dull_folder(40)[0], np.random.default_rng(1)
    chances = sampling.chances_for(probabilities, count)
    samples = [sampling.draw(probabilities, chances, rng) for _ in range(3000)]
    assert {len(set(each)) for each in samples} == {count}
    assert np.bincount(np.concatenate(samples)) / 3000 == pytest.approx(chances, abs=0.03)


def test_rare_and_doubtful_answers_are_likelier_to_be_drawn():
    probabilities = np.repeat([[0.99, 0.01], [0.6, 0.4], [0.01, 0.99]], [900, 70, 30], axis=0)
    sure, doubtful, rare = sampling.chances_for(probabilities, 100)[[0, 900, 970]]
    assert doubtful > 1.2 * sure and rare > 2.5 * sure and sure > 0.08


@pytest.mark.parametrize("errors", [0, 1, 7])
def test_with_equal_chances_the_interval_is_the_hypergeometric_one(errors):
    probabilities, truths = np.tile([0.9, 0.1], (300, 1)), np.arange(50) < errors
    audit = Audit(probabilities, np.full(300, 1 / 6), np.arange(50), truths.astype(int))
    totals = stats.hypergeom(300, np.arange(301), 50)
    possible = np.flatnonzero((totals.cdf(errors) > 0.025) & (totals.sf(errors - 1) > 0.025))
    figure = audit.error(np.ones(300, bool))
    assert figure.estimate == pytest.approx(errors / 50)
    assert 300 * np.array(figure.interval) == pytest.approx(possible[[0, -1]], abs=2)


def test_a_sample_of_everything_leaves_no_doubt():
    probabilities, truths = dull_folder(80)
    audit = Audit(probabilities, np.ones(80), np.arange(80), truths)
    answered, members = probabilities.argmax(axis=1) == 1, truths == 1
    exact = [members.sum(), answered[members].mean(), members[answered].mean()]
    for figure, truth in zip(audit.of_class(1), exact, strict=True):
        assert [figure.estimate, *figure.interval] == pytest.approx([truth] * 3)
    assert audit.error(np.zeros(80, bool)).estimate is None


def test_intervals_hold_for_rare_classes_and_counts_beat_a_simple_sample():
    (probabilities, truths), rng = dull_folder(), np.random.default_rng(2)
    labels, counts = probabilities.argmax(axis=1), np.bincount(truths)
    hits, answers = np.bincount(truths, labels == truths), np.bincount(labels, minlength=4)
    exact = np.stack([counts, hits / counts, hits / np.maximum(answers, 1)], axis=1).ravel()
    chances, covered, ours, simple = sampling.chances_for(probabilities, 80), [], [], []
    for _ in range(200):
        rows = sampling.draw(probabilities, chances, rng)
        audit = Audit(probabilities, chances, rows, truths[rows])
        figures = [each for label in range(4) for each in audit.of_class(label)]
        figures.append(audit.error(np.ones(600, bool)))
        pairs = zip(figures, [*exact, np.mean(labels != truths)], strict=True)
        covered.append([not x.interval or x.interval[0] <= y <= x.interval[1] for x, y in pairs])
        ours.append([each.estimate for each in figures[:-1:3]])
        simple.append(np.bincount(rng.choice(truths, 80, replace=False), minlength=4) * 600 / 80)
    assert np.mean(covered, axis=0).min() >= 0.93
    assert np.sum(ours, axis=1) == pytest.approx(600, abs=2)
    assert np.linalg.norm(ours - counts) < 0.8 * np.linalg.norm(simple - counts)


def test_an_extended_sample_gives_each_image_its_chance():
    rng = np.random.default_rng(0)
    probabilities, counts = rng.dirichlet([3, 1, 0.3], 60), np.zeros(60)
    first = sampling.chances_for(probabilities, 10)
    for _ in range(3000):
        rows = sampling.draw(probabilities, first, rng)
        counts[[*rows, *sampling.draw_more(probabilities, rows, 20, rng)]] += 1
    assert counts.sum() == 3000 * 30
    assert counts / 3000 == pytest.approx(sampling.chances_for(probabilities, 30), abs=0.035)
