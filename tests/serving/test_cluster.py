"""`predict --dask`."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
from distributed import Client

from mbtool.inference import load
from tests.serving.commands import predictions
from tests.tiny import mbtool

PATIENCE = 90
DASK = "from dask.__main__ import main; main()"
WITHOUT_MBTOOL = "import sys; sys.modules['mbtool'] = None; "
LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextmanager
def running(program, *arguments):
    command = [sys.executable, "-c", program, *map(str, arguments)]
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                for each in (*process.children(recursive=True), process):
                    each.kill()


@pytest.fixture
def scheduler(tmp_path, monkeypatch):
    """A client of a scheduler that cannot import mbtool."""
    monkeypatch.setenv("DASK_TEMPORARY_DIRECTORY", str(tmp_path / "dask"))
    file = tmp_path / "scheduler.json"
    with running(WITHOUT_MBTOOL + DASK, "scheduler", *LOCAL, "--port", 0, "--scheduler-file", file):
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]
        with Client(address, timeout=PATIENCE, set_as_default=False) as client:
            yield client


def test_a_killed_command_leaves_nothing_that_troubles_a_worker_without_mbtool(scheduler, support):
    address = scheduler.scheduler.address
    command = ["predict", "builtin:characters", "--support", support, support, "--dask", address]

    def tasks():
        return scheduler.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))

    with running("import mbtool.__main__", *command):
        wait_until(tasks)
    wait_until(lambda: not tasks())
    with running(WITHOUT_MBTOOL + DASK, "worker", address, *LOCAL, "--no-nanny"):
        scheduler.wait_for_workers(1, PATIENCE)
        assert "It lacks mbtool" in mbtool(*command, exit_code=1).stderr
        wait_until(lambda: not tasks())
        assert scheduler.submit(abs, -1).result(PATIENCE) == 1


@pytest.mark.slow
def test_a_nannys_worker_lends_its_threads_and_stays_as_it_was(scheduler, support, tmp_path):
    address, command = scheduler.scheduler.address, ["builtin:characters", "--support", support]

    def state():
        return dict(os.environ), "mbtool.process.runtime" in sys.modules

    with running(DASK, "worker", address, *LOCAL, "--nthreads", 3) as nanny:
        scheduler.wait_for_workers(1, PATIENCE)
        (before,) = scheduler.run(state).values()
        found = predictions(*command, support, "--dask", address)
        (own,) = (x for x in nanny.children(True) if "cluster_process" in " ".join(x.cmdline()))
        assert (before[0]["OMP_NUM_THREADS"], own.environ()["OMP_NUM_THREADS"]) == ("1", "3")
        assert list(scheduler.run(state).values()) == [before]
        assert list((tmp_path / "dask").rglob("bundle"))
        wait_until(lambda: not own.is_running() and not list((tmp_path / "dask").rglob("bundle")))
    for ours, theirs in zip(found, predictions(*command, support), strict=True):
        assert ours["probabilities"] == pytest.approx(theirs["probabilities"], abs=1e-5)


@pytest.mark.slow
def test_a_cluster_gives_the_same_answers_though_a_worker_is_killed(saved, monkeypatch):
    from distributed import LocalCluster

    from mbtool.export import cluster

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
