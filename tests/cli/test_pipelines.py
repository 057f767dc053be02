"""In a script: closed pipes, no colour, no chatter, and any name in any locale."""

import json
import os
import pty
import re
import select
import shutil
import subprocess
import sys

import pytest

from mbtool.runs.run import BUILTIN_FOLDER
from tests.tiny import mbtool

MBTOOL = [sys.executable, "-m", "mbtool"]
COLOUR = re.compile(r"\x1b\[(\d+;)*3\d")


@pytest.mark.parametrize("style", [[], ["--json"]])
def test_a_closed_pipe_is_quiet(style):
    reading_end, writing_end = os.pipe()
    os.close(reading_end)
    process = subprocess.run(
        [*MBTOOL, "list", *style], stdout=writing_end, stderr=subprocess.PIPE, timeout=120
    )
    os.close(writing_end)
    assert (process.returncode, process.stderr) == (1, b"")


@pytest.mark.parametrize("no_color", ["", "1"])
def test_no_color(empty_workspace, no_color):
    empty_workspace.run_folder("broken").mkdir(parents=True)
    (empty_workspace.run_folder("broken") / "run.json").touch()
    screen, terminal = pty.openpty()
    environment = os.environ | {"NO_COLOR": no_color, "TERM": "xterm"}
    subprocess.run(
        [*MBTOOL, "list"],
        stdout=terminal,
        stderr=terminal,
        env=environment,
        check=True,
        timeout=120,
    )
    assert select.select([screen], [], [], 60)[0]
    shown = os.read(screen, 1000).decode(errors="replace")
    os.close(screen), os.close(terminal)
    assert "Warning" in shown and bool(COLOUR.search(shown)) != bool(no_color)


def test_quiet_leaves_only_the_results(workspace, sources):
    command = ["prepare", "mnist", "--from", sources / "mnist"]
    usual, quiet = mbtool(*command), mbtool(*command, "--quiet")
    assert usual.stderr and not quiet.stderr and quiet.stdout == usual.stdout


def test_a_strangers_run_stays_text_in_a_pipe_of_any_encoding(empty_workspace):
    run = shutil.copytree(BUILTIN_FOLDER / "characters", empty_workspace.run_folder("日本"))
    stored = json.loads((run / "run.json").read_text())
    stored["settings"]["preset"] = "\x1b[2J"
    (run / "run.json").write_text(json.dumps(stored))
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    printed = subprocess.check_output([*MBTOOL, "list"], env=environment, timeout=120).decode()
    assert "日本" in printed and r"\x1b[2J" in printed
