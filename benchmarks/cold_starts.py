"""Whether `predict`, `label` and `serve` ever hang as they start, beside a busy loop.

    python benchmarks/cold_starts.py [--starts 300] [--out benchmarks/results/cold-starts.json]

Each start is a new process, with the real builtin:photos in the default precision and no cache of
features. It must encode a few made-up images and end before its deadline. The three commands run
side by side. The result is written after every start, and the same command goes on from there.

The deadline is in seconds of the busy loop's processor time. Other work on the machine slows the
loop as much as the command, so a start that is only starved does not count as hung.
"""

import http.client
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median
from typing import Any
from urllib.parse import parse_qs, urlsplit

import click
import numpy as np
import psutil
from PIL import Image

from mbtool.encoders.engines import cpu_precision
from mbtool.io.files import atomic_file
from mbtool.process import runtime

RESULT = Path(__file__).with_name("results") / "cold-starts.json"
SUPPORT = ("--support", "support")
ARGUMENTS = {
    "predict": ["builtin:photos", *SUPPORT, "queries", "--json"],
    "label": ["queries", "--no-browser"],
    "serve": ["builtin:photos", *SUPPORT],
}
QUERIES = 4
BUSY_LOOP = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: sum(range(100_000))"
FIRST_START_SECONDS = 1800  # which may download and convert the encoder

Clock = Callable[[], float]


def write_images(scratch: Path) -> None:
    rng = np.random.default_rng(0)
    for folder, count in (("support/a", 2), ("support/b", 2), ("queries", QUERIES)):
        (scratch / folder).mkdir(parents=True)
        for number in range(count):
            coarse = Image.fromarray(rng.integers(256, size=(6, 8, 3), dtype=np.uint8))
            coarse.resize((320, 240)).save(scratch / folder / f"{number}.jpg")


def posted(address: str, path: str, body: bytes = b"") -> Any:
    with closing(http.client.HTTPConnection(urlsplit(address).netloc)) as connection:
        connection.request("POST", path, body)
        return json.load(connection.getresponse())


def use_predict(process: subprocess.Popen[str], _scratch: Path) -> None:
    assert len(json.load(process.stdout)["predictions"]) == QUERIES
    assert process.wait() == 0


def use_label(process: subprocess.Popen[str], _scratch: Path) -> None:
    address = process.stdout.readline().strip()
    (token,) = parse_qs(urlsplit(address).query)["token"]
    while (state := posted(address, f"/{token}/api/state"))["read"] < QUERIES:
        assert not state["failure"]
        time.sleep(0.1)
    stop(process)


def use_serve(process: subprocess.Popen[str], scratch: Path) -> None:
    address = process.stdout.readline().strip()
    images = [each.read_bytes() for each in (scratch / "queries").iterdir()]
    with ThreadPoolExecutor(QUERIES) as threads:
        assert all(
            "label" in x for x in threads.map(lambda x: posted(address, "/predict", x), images)
        )
    stop(process)


def stop(process: subprocess.Popen[str]) -> None:
    process.terminate()
    assert process.wait() in (0, 128 + signal.SIGTERM)


USES = {"predict": use_predict, "label": use_label, "serve": use_serve}


def one_start(command: str, scratch: Path, deadline: float, clock: Clock) -> dict[str, Any]:
    """Start a command and use it. At the deadline it is aborted, which prints its threads."""
    program = [sys.executable, "-X", "faulthandler", "-m", "mbtool", command, *ARGUMENTS[command]]
    environment = os.environ | {"MBTOOL_CACHE_MB": "0", "MBTOOL_WORKSPACE": "work"}
    began, until = time.monotonic(), clock() + deadline
    outcome, stderr, is_over = "ended", scratch / "stderr.txt", threading.Event()

    def abort_when_overdue() -> None:
        while not is_over.wait(1):
            if clock() > until:
                return process.send_signal(signal.SIGABRT)

    with (
        stderr.open("w") as sink,
        subprocess.Popen(
            program, cwd=scratch, env=environment, stdout=subprocess.PIPE, stderr=sink, text=True
        ) as process,
    ):
        threading.Thread(target=abort_when_overdue, daemon=True).start()
        try:
            USES[command](process, scratch)
        except Exception as error:
            outcome = "hung" if clock() > until else f"failed: {error!r}"
        finally:
            is_over.set()
            process.kill()
    start = {"outcome": outcome, "seconds": round(time.monotonic() - began, 1)}
    return start if outcome == "ended" else start | {"stderr": stderr.read_text()}


def with_start(tally: dict[str, Any], start: dict[str, Any]) -> dict[str, Any]:
    seconds = [*tally.get("seconds", []), start["seconds"]]
    wrong = tally.get("wrong", []) + [start] * (start["outcome"] != "ended")
    hung = sum(each["outcome"] == "hung" for each in wrong)
    counts = {"starts": len(seconds), "hung": hung, "failed": len(wrong) - hung}
    return counts | {
        "median_seconds": round(median(seconds), 1),
        "wrong": wrong,
        "seconds": seconds,
    }


@contextmanager
def busy_loop() -> Iterator[Clock]:
    with subprocess.Popen([sys.executable, "-c", BUSY_LOOP]) as loop:
        try:
            watched = psutil.Process(loop.pid)
            yield lambda: watched.cpu_times().user
        finally:
            loop.kill()


@click.command(help=__doc__)
@click.option("--starts", default=300, help="Of each command.")
@click.option("--deadline", default=30.0, help="The seconds after which a start has hung.")
@click.option("--only", "commands", type=click.Choice(list(USES)), multiple=True)
@click.option("--out", type=click.Path(path_type=Path), default=RESULT)
def main(starts: int, deadline: float, commands: tuple[str, ...], out: Path) -> None:
    os.environ.pop("MBTOOL_PRECISION", None)
    report = json.loads(out.read_text()) if out.exists() else {}
    report |= {"precision": cpu_precision(), "cores": runtime.cores(), "deadline": deadline}
    commands, writing = commands or tuple(USES), threading.Lock()

    def start_again_and_again(command: str) -> None:
        while (tally := report.get(command, {})).get("starts", 0) < starts:
            start = one_start(command, scratch / command, deadline, clock)
            with writing, atomic_file(out) as draft:
                report[command] = with_start(tally, start)
                draft.write_text(json.dumps(report) + "\n")

    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        for command in USES:
            write_images(scratch / command)
        first = one_start("predict", scratch / "predict", FIRST_START_SECONDS, time.monotonic)
        assert first["outcome"] == "ended", first
        with busy_loop() as clock, ThreadPoolExecutor(len(commands)) as threads:
            list(threads.map(start_again_and_again, commands))


if __name__ == "__main__":
    main()
