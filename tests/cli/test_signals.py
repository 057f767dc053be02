"""SIGINT and SIGTERM end a command whatever it is doing, and let a live one clean up."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

PATIENCE, DEADLINE = 1.0, 60
PROGRAM = """
import ctypes, signal, sys, tempfile, threading, time
from pathlib import Path

from mbtool.process import stopping
from mbtool.cli import main
from mbtool.cli.common import Command
from mbtool.io.files import atomic_file
from mbtool.process.threads import in_threads
from mbtool.training.signals import deferred_stop

def ready():
    Path("ready").touch()

def stuck(library=ctypes.CDLL):
    # No signal ends the wait for a mutex. PyDLL keeps the GIL meanwhile, and CDLL lets it go.
    lock, mutex = library(None).pthread_mutex_lock, ctypes.create_string_buffer(64)
    lock(mutex)
    ready()
    lock(mutex)

def holding_the_gil():
    stuck(ctypes.PyDLL)

def worker_holding_the_gil():
    in_threads(stuck, [ctypes.PyDLL, ctypes.PyDLL], 2)

def stuck_worker():
    main.unpacked = tempfile.TemporaryDirectory(dir=".")
    with atomic_file(Path("out")) as draft:
        draft.touch()
        in_threads(stuck, [ctypes.CDLL, ctypes.CDLL], 2)

def draining():
    asked = []
    signal.signal(signal.SIGTERM, lambda *_: asked.append(1))
    ready()
    while not asked:
        time.sleep(0.01)
    threading.Event().wait(2 * stopping.PATIENCE_SECONDS)
    Path("out").touch()

def long_step():
    with deferred_stop():
        ready()
        ctypes.CDLL(None).system(b"sleep %d" % (2 * stopping.PATIENCE_SECONDS + 1))
        Path("out").touch()

def stuck_step():
    with deferred_stop():
        stuck()

def stuck_step_holding_the_gil():
    with deferred_stop():
        stuck(ctypes.PyDLL)

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
stopping.PATIENCE_SECONDS = stopping.THREADS_SECONDS = float(sys.argv[2])
work = globals()[sys.argv[1]]
main.add_command(Command("work", callback=lambda workspace: work()))
main(["work"])
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it uses glibc's mutexes")


@contextmanager
def busy_with(work, folder):
    command = [sys.executable, "-c", PROGRAM, work, str(PATIENCE)]
    with subprocess.Popen(
        command, cwd=folder, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        try:
            until = time.monotonic() + DEADLINE
            while not (folder / "ready").exists():
                assert process.poll() is None and time.monotonic() < until
                time.sleep(0.02)
            time.sleep(0.3)  # for it to enter the native call
            yield process
        finally:
            process.kill()


def ended_by(number, work, folder):
    with busy_with(work, folder) as process:
        os.killpg(process.pid, number)  # as a terminal sends it
        return process.communicate(timeout=DEADLINE)[1], process.returncode


@pytest.mark.parametrize(
    ("number", "work"),
    [
        (signal.SIGINT, "holding_the_gil"),
        (signal.SIGTERM, "worker_holding_the_gil"),
        (signal.SIGTERM, "stuck_step_holding_the_gil"),
    ],
)
def test_native_code_that_holds_the_gil_is_killed(tmp_path, number, work):
    said, code = ended_by(number, work, tmp_path)
    assert code == -signal.SIGKILL and "did not respond" in said


def test_a_main_thread_that_is_stuck_ends_with_the_signals_code(tmp_path):
    assert ended_by(signal.SIGTERM, "stuck", tmp_path)[1] == 143


def test_a_stuck_worker_keeps_no_command_from_cleaning_up_and_ending(tmp_path):
    assert ended_by(signal.SIGINT, "stuck_worker", tmp_path)[1] == 130
    assert [each.name for each in tmp_path.iterdir()] == ["ready"]


@pytest.mark.parametrize(("work", "code"), [("draining", 0), ("long_step", 143)])
def test_a_live_command_may_take_its_time(tmp_path, work, code):
    with busy_with(work, tmp_path) as process:
        process.terminate()
        assert (process.communicate(timeout=DEADLINE)[1], process.returncode) == ("", code)
    assert (tmp_path / "out").exists()


def test_a_second_ctrl_c_waits_for_no_training_step(tmp_path):
    with busy_with("stuck_step", tmp_path) as process:
        for _ in range(2):
            process.send_signal(signal.SIGINT)
            time.sleep(0.3)
        assert process.wait(20) == 130  # sooner than a step is given


def test_a_users_program_is_left_alone():
    program = """
import signal, threading, mbtool.inference
model = mbtool.inference.load("builtin:characters")
assert signal.set_wakeup_fd(-1) == -1 and threading.active_count() == 1
assert signal.getsignal(signal.SIGTERM) == signal.getsignal(signal.SIGURG) == signal.SIG_DFL
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=DEADLINE)
