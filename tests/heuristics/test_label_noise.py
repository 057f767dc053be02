import numpy as np
import pytest
from scipy.special import softmax

from mbtool.heuristics.label_noise import WRONG_SHARE, label_odds


@pytest.mark.parametrize("blur", [0.5, 1, 1.6])
def test_the_odds_are_the_true_ones_however_sharp_the_answers_were(blur):
    rng, rows = np.random.default_rng(0), np.arange(20_000)
    logits = 2 * rng.normal(size=(len(rows), 4))
    truths = np.argmax(logits + rng.gumbel(size=logits.shape), axis=1)
    labels = (truths + (rng.random(len(rows)) < WRONG_SHARE) * rng.integers(1, 4, len(rows))) % 4
    own = softmax(logits, axis=1)[rows, labels]
    odds = label_odds(softmax(blur * logits, axis=1), labels)
    assert np.median(np.abs(np.log(odds) - np.log(3 * own / (1 - own)))) < 0.2
