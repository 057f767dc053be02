"""Verdicts on results whose true differences are known."""

from types import SimpleNamespace

import numpy as np
import pytest

from mbtool.experiments.claims import verdicts
from mbtool.experiments.definitions import Claim
from mbtool.metrics.classification import ClassPredictions

EPISODES, QUERIES = 200, 20


def result_of(accuracy, seed):
    right = np.random.default_rng(seed).random((EPISODES, QUERIES)) < accuracy
    predictions = ClassPredictions(
        np.log(np.broadcast_to([0.7, 0.3], (*right.shape, 2))), np.where(right, 0, 1)
    )
    setup = SimpleNamespace(run=f"{accuracy}-{seed}", episodes=EPISODES, bins=15)
    return SimpleNamespace(setup=setup, predictions=predictions, scores=predictions.scores(15))


@pytest.mark.parametrize("score", ["accuracy", "nll"])
@pytest.mark.parametrize(
    ("rivals", "verdict"),
    [
        ({"weak": [0.6], "weaker": [0.5]}, "held"),
        ({"weak": [0.6], "equal": [0.7]}, "unclear"),
        ({"equal": [0.7], "strong": [0.8]}, "failed"),
        ({"weak only on average": [0.3, 0.9]}, "unclear"),
    ],
)
def test_a_claim_holds_only_by_a_clear_lead_over_every_rival(rivals, verdict, score):
    rows = {"ours": [0.7] * max(map(len, rivals.values()))} | rivals
    results = {
        (row, "data"): [result_of(each, seed) for seed, each in enumerate(accuracies)]
        for row, accuracies in rows.items()
    }
    (found,) = verdicts(Claim("It is best", "ours", score=score), results)
    assert found["verdict"] == verdict
