"""The commands as users run them: each in a process of its own."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests import ROOT
from tests.tiny import QUICK_TRAINING

RESULT_KEYS = {
    "run", "method", "preset", "train_seed", "steps", "data", "data_fingerprint", "split", "ood",
    "ways", "shots", "queries", "seed", "episodes", "approx", "samples", "bins", "transductive",
    "mbtool_version", "accuracy", "accuracy_ci95", "nll", "ece", "mce",
}  # fmt: skip


def run(*command, **variables):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("TF_")}
    environment = inherited | {"PATH": path} | variables
    process = subprocess.run(
        command, env=environment, capture_output=True, text=True, check=False, timeout=600
    )
    assert process.returncode == 0, process.stderr
    for noise in ("oneDNN", "absl", "WARNING", "Traceback", "cuda"):
        assert noise not in process.stderr
    return process


@pytest.mark.slow
def test_the_four_commands(sources, empty_workspace, tmp_path):
    script = ROOT / "examples" / "omniglot_to_mnist.sh"
    quick = [*QUICK_TRAINING, "--steps", "20"]
    table = run("bash", script, *quick, MBTOOL_SOURCES=str(sources), EPISODES="5").stdout
    assert "mc - naive" in table and "mnist (test, OOD, reduced)" in table
    assert empty_workspace.recent().data == "omniglot"

    document = json.loads(
        run("mbtool", "calibrate", "--ood", "mnist", "--episodes", "5", "--json").stdout
    )
    rows = document["results"]
    assert all(row.keys() >= RESULT_KEYS for row in rows)
    assert [
        (row["run"], row["data"], row["ood"], row["approx"], row["samples"]) for row in rows
    ] == [
        ("taml-1", "omniglot", False, "mc", 10),
        ("taml-1", "omniglot", False, "naive", 0),
        ("taml-1", "mnist", True, "mc", 10),
        ("taml-1", "mnist", True, "naive", 0),
    ]
    assert all(row["accuracy"] > 0.5 for row in rows)
    assert abs(document["mc_minus_naive"][1]["nll"] - (rows[2]["nll"] - rows[3]["nll"])) < 1e-9
    assert [Path(path).suffix for path in document["figures"]] == [".png", ".svg", ".pdf"] * 2
    assert all(Path(path).stat().st_size > 5000 for path in document["figures"])


def test_the_demo_needs_no_download():
    document = json.loads(run("mbtool", "demo", "--steps", "6", "--episodes", "3", "--json").stdout)
    assert [row["data"] for row in document["results"]] == ["glyphs"] * 2 + ["digits"] * 2
    assert all(Path(path).exists() for path in document["figures"])


def test_help_and_refusals_load_no_heavy_library():
    def imported(module):
        return set(run("python", "-c", f"import sys, {module}; print(*sys.modules)").stdout.split())

    assert not imported("mbtool.cli") & {"numpy", "rich", "h5py", "tensorflow"}
    assert "tensorflow" not in imported("mbtool.training.launch, mbtool.cli.scoring")
