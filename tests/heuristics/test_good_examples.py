import numpy as np
import pytest
from scipy.special import expit, logit, ndtr

from mbtool.heuristics.good_examples import OrdinaryScores, scenes_of


@pytest.mark.parametrize("count", [10, 30, 200])
@pytest.mark.parametrize("rate", [0.02, 0.1])
def test_the_cut_off_gives_its_rate_on_normal_scores(count, rate):
    drawn = expit(np.random.default_rng(0).normal(-1, 0.17, (300, count)))
    cutoffs = [OrdinaryScores.of(each, 0.17).cutoff(rate) for each in drawn]
    assert np.mean(1 - ndtr((logit(cutoffs) + 1) / 0.17)) == pytest.approx(rate, rel=0.35)


def test_how_bad_an_example_is_does_not_move_the_cut_off():
    scores = expit(np.linspace(-1.2, -0.8, 9))
    mild, gross = (OrdinaryScores.of(np.append(scores, bad), 0.17) for bad in (0.4, 0.9))
    assert mild.cutoff(0.05) == gross.cutoff(0.05) and gross.suspects()[0] == 9


def test_a_chain_of_twins_is_no_single_scene():
    places = np.arange(6)
    assert scenes_of(abs(places[:, None] - places) <= 1).tolist() == [0, 0, 2, 2, 4, 4]
