"""What each released format version stored must open, whole, in every later release.

tests/stored/vN is a workspace with a made-up data set and a run on it, and the scores that the run
had then. Never change one: add a folder for a new version.
"""

import json
import shutil
from pathlib import Path

import pytest

from mbtool.files import FORMAT_VERSION
from tests.tiny import mbtool


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_run_scores_as_it_did(version, empty_workspace):
    shutil.copytree(Path(__file__).with_name("stored") / f"v{version}", empty_workspace.root)
    (then,) = json.loads((empty_workspace.root / "scores.json").read_text())["results"]
    scoring = ["--episodes", 3, "--approx", "naive", "--json"]
    (now,) = json.loads(mbtool("eval", "kept", *scoring).stdout)["results"]
    assert (now["data_fingerprint"], now["steps"]) == (then["data_fingerprint"], then["steps"])
    assert (now["accuracy"], now["nll"]) == pytest.approx((then["accuracy"], then["nll"]), rel=1e-3)
