import subprocess
import sys

import pytest

from mbtool.process import runtime


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"cpu.max": "150000 100000\n"}, 2),
        ({"cpu.max": "max 100000\n"}, 64),
        ({"cpu/cpu.cfs_quota_us": "400000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 4),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
    ],
)
def test_a_containers_quota_limits_the_cores(tmp_path, monkeypatch, files, expected):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(runtime, "CGROUP", tmp_path)
    monkeypatch.setattr(runtime.os, "sched_getaffinity", lambda _: range(64))
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert runtime.cores() == expected


def test_a_conversion_ends_when_its_parent_is_gone(tmp_path):
    arguments = [
        sys.executable,
        "-m",
        "mbtool.encoders.conversion",
        tmp_path,
        '{"name": "dino", "weights": "", "size": 28}',
        tmp_path / "a",
    ]
    child = subprocess.run(arguments, input=b"", capture_output=True, check=False, timeout=120)
    assert (child.returncode, child.stderr) == (1, b"")  # and not the error of the empty folder
