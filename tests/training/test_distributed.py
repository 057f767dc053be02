"""Strategies need processes of their own. Workers meet on 127.0.0.1."""

import json
import os
import socket
import subprocess
import sys

import numpy as np
import pytest

from mbtool.runs.run import open_run
from tests import ROOT
from tests.tiny import QUICK_TRAINING, mbtool, stored_arrays

# Clipping is on, and would differ if it came before the mean.
FLAGS = [
    *(*QUICK_TRAINING, "--steps", "12", "--set", "warm_start.share=0.5"),
    *("--set", "training.tasks_per_step=2", "--set", "warm_start.tasks_per_step=2"),
    *("--set", "training.optimiser.clip_norm=0.05", "--set", "inner.steps=1"),
    *("--set", "training.shifted_tasks=false", "--set", "warm_start.jitter=0"),
]
TRAIN = ["train", "maml", *FLAGS, "--resume"]
DIES_AT_STEP_8 = """
import os, signal
from mbtool.cli import main
from mbtool.methods.base import tracing
seed_for = tracing.seed_for
tracing.seed_for = lambda s, step: os.kill(os.getpid(), 9) if step == 8 else seed_for(s, step)
main()
"""


def weights(workspace, name):
    arrays = stored_arrays(workspace.run_folder(name) / "latest.h5")
    return np.concatenate([arrays[key].ravel() for key in sorted(arrays) if "weights/" in key])


@pytest.fixture
def alone(workspace):
    mbtool(*TRAIN, "--name", "alone")
    open_run(workspace, "alone").warm_start_checkpoint.unlink()  # or it would be borrowed
    return weights(workspace, "alone")


def free_ports():
    with socket.socket() as first, socket.socket() as second:
        for each in (first, second):
            each.bind(("127.0.0.1", 0))
        return [each.getsockname()[1] for each in (first, second)]


def run_workers(*programs, **environment):
    cluster = {"worker": [f"127.0.0.1:{port}" for port in free_ports()]}
    workers = []
    for index, program in enumerate(programs):
        config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
        workers.append(
            subprocess.Popen(
                [sys.executable, *program],
                env=os.environ | {"TF_CONFIG": config} | environment,
                text=True,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
            )
        )
    try:
        return [(*worker.communicate(timeout=240), worker.returncode) for worker in workers]
    finally:
        for worker in workers:
            worker.kill()


@pytest.mark.slow
def test_mirrored_and_multi_worker_end_like_one_device(workspace, alone):
    command = [sys.executable, "-m", "mbtool", *TRAIN, "--name", "mirrored", "--device", "cpu:0,1"]
    assert (
        "on 2 CPUs" in subprocess.run(command, capture_output=True, text=True, timeout=240).stderr
    )
    np.testing.assert_allclose(weights(workspace, "mirrored"), alone, atol=1e-4)
    open_run(workspace, "mirrored").warm_start_checkpoint.unlink()

    # The second worker is given another name, under which nothing may appear.
    chief, other = (["-m", "mbtool", *TRAIN, "--name", name] for name in ("shared", "other"))
    (_, complaint, code), _ = run_workers(chief, ["-c", DIES_AT_STEP_8, *other[2:]])
    assert code == 1 and "--resume" in complaint
    # Both are past the validation at 6. The dying worker's last message may never arrive.
    assert open_run(workspace, "shared").history().step in (7, 8)
    outcomes = run_workers(chief, other, no_proxy="")  # the proxy is a closed port
    assert [(stdout, code) for stdout, _, code in outcomes] == [("shared\n", 0), ("", 0)]
    assert not workspace.run_folder("other").exists()
    np.testing.assert_allclose(weights(workspace, "shared"), alone, atol=1e-4)


def test_the_wait_for_a_missing_worker_ends(workspace):
    ((_, complaint, code),) = run_workers(["-m", "mbtool", *TRAIN], MBTOOL_CONNECT_SECONDS="1")
    assert code == 1 and "did not answer within 1 s" in complaint and not workspace.run_names()


@pytest.mark.parametrize(
    ("config", "flags", "message"),
    [
        ("{", [], "TF_CONFIG is not valid"),
        ('{"cluster": {"worker": []}, "task": {"type": "worker", "index": 0}}', [], "not in its"),
        (
            '{"cluster": {"worker": ["127.0.0.1:1", "127.0.0.1:2"]},'
            ' "task": {"type": "worker", "index": 0}}',
            ["--time", "1m"],
            "Give --steps",
        ),
    ],
)
def test_a_cluster_that_cannot_work_is_refused(workspace, monkeypatch, config, flags, message):
    monkeypatch.setenv("TF_CONFIG", config)
    assert message in mbtool("train", "taml", *flags, exit_code=2).stderr


def test_the_slurm_script_gives_each_worker_its_place(tmp_path):
    stand_ins = {
        "scontrol": "printf 'a\\nb\\n'",
        "srun": 'for id in 0 1; do SLURM_PROCID=$id "$@"; done',
        "mbtool": "echo $TF_CONFIG",
    }
    for name, body in stand_ins.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "SLURM_JOB_NODELIST": "a,b"}
    script = ROOT / "examples/slurm.sh"
    printed = subprocess.check_output([script], env=environment, text=True, timeout=240)
    assert list(map(json.loads, printed.splitlines())) == [
        {"cluster": {"worker": ["a:23457", "b:23458"]}, "task": {"type": "worker", "index": index}}
        for index in (0, 1)
    ]
