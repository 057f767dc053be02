"""A new process, whose threads are the first to use the encoder's runtime."""

import json
import os
import subprocess
import sys

import pytest

FROM_THREADS = """
import sys
from concurrent.futures import ThreadPoolExecutor
from mbtool.inference import load

def answers(_):
    classifier = load("builtin:photos", size=int(sys.argv[1])).adapt("good")
    return len(list(classifier.predict("belt")))

with ThreadPoolExecutor(3) as threads:
    print(*threads.map(answers, range(3)))
"""


def printed(*arguments, **variables):
    environment = os.environ | {"MBTOOL_CACHE_MB": "0", "CUDA_VISIBLE_DEVICES": ""} | variables
    return subprocess.check_output(
        [sys.executable, *map(str, arguments)], env=environment, text=True, timeout=120
    )


def test_predict_starts_cold_in_the_default_precision(photos):
    command = ["-m", "mbtool", "predict", *photos, "--support", "good", "belt", "--json"]
    assert len(json.loads(printed(*command, MBTOOL_PRECISION=""))["predictions"]) == 30


@pytest.mark.parametrize("precision", ["", "float32"], ids=["default", "float32"])
def test_a_users_own_threads_start_cold_together(photos, precision):
    assert printed("-c", FROM_THREADS, photos[-1], MBTOOL_PRECISION=precision) == "30 30 30\n"
