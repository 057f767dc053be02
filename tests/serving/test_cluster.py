"""`predict --dask`."""

import os
from pathlib import Path

import pytest

from mbtool.inference import load
from tests.serving.commands import predictions


@pytest.mark.slow
def test_a_cluster_gives_the_same_answers_though_a_worker_is_killed(saved, monkeypatch):
    from distributed import LocalCluster

    from mbtool.inference import cluster

    monkeypatch.setattr(cluster, "SHARE", 2)
    Path("belt/all.csv").write_text("path\nhole-300.png\nhole-301.png")
    classifier, queries = load(saved).adapt(), ["belt", "gone.png"]
    expected = list(classifier.predict(queries))
    nowhere = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **nowhere) as local:
        answers = cluster.predict_on(local.scheduler_address, classifier, queries)
        found = [next(answers) for _ in range(5)]
        os.kill(local.workers[0].pid, 9)
        found += answers
        by_command = predictions(saved, "belt", "--dask", local.scheduler_address)
    assert [(type(x), x.path) for x in found] == [(type(x), x.path) for x in expected]
    assert (found[0], found[-1]) == (expected[0], expected[-1])
    for ours, printed, theirs in zip(found[1:-1], by_command, expected[1:-1], strict=True):
        for each in (ours.probabilities, printed["probabilities"]):
            assert each == pytest.approx(theirs.probabilities, abs=1e-5)
