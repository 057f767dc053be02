import csv
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
import requests
from playwright.sync_api import expect, sync_playwright

from tests.sources import write_class_folders

CLASSES = ("arc", "hook", "zigzag")
expect.set_options(timeout=30_000)


@pytest.fixture
def inbox(tmp_path, monkeypatch):
    """Sixty drawings in one folder. A file's name starts with its class."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "inbox").mkdir()
    for path in write_class_folders(tmp_path / "drawn", dict.fromkeys(CLASSES, 20)).glob("*/*"):
        path.rename(tmp_path / "inbox" / f"{path.parent.name}-{path.name}")
    shutil.rmtree(tmp_path / "drawn")
    return tmp_path / "inbox"


@pytest.fixture
def large_inbox(inbox):
    """Ninety more, since a job on so few as sixty hardly gets to its check."""
    more = write_class_folders(Path("more"), dict.fromkeys(CLASSES, 30), first=100)
    for path in more.glob("*/*"):
        path.rename(inbox / f"{path.parent.name}-{path.name}")


@pytest.fixture
def start(inbox):
    """Starts `mbtool label inbox`, and gives its process and the page's address."""

    @contextmanager
    def running(*options, folder="inbox", opens_browser=False):
        command = ["label", folder, "--run", "builtin:characters", *options]
        command += [] if opens_browser else ["--no-browser"]
        with subprocess.Popen([sys.executable, "-m", "mbtool", *command], stdout=-1) as process:
            try:
                address = process.stdout.readline().decode().strip()
                if address:
                    wait_until_read(address)
                yield process, address
            finally:
                process.kill()

    with ExitStack() as servers:
        yield lambda *options, **more: servers.enter_context(running(*options, **more))


def wait_until_read(address):
    """Until then, a card may lack the guess that a test means to accept."""
    route = address.replace("?token=", "") + "/api/state"
    deadline = time.monotonic() + 120
    while True:
        state = requests.post(route, "null", timeout=60).json()
        if state["read"] == state["total"] and not state["is_renewing"]:
            return state
        assert time.monotonic() < deadline and not state["failure"], state
        time.sleep(0.02)


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, faults = browser.new_page(viewport={"width": 1366, "height": 768}), []
        page.on("pageerror", faults.append)
        page.on("request", lambda x: "//127.0.0.1:" in x.url or faults.append(x.url))
        yield page
        assert not faults


def labels():
    with Path("labels.csv").open(encoding="utf-8", newline="") as file:
        return {Path(row["path"]).name: row["label"] or row["how"] for row in csv.DictReader(file)}


def write_labels(shots, *more_rows):
    given = [f"inbox/{label}-{n:03d}.png,{label}" for label in CLASSES for n in range(shots)]
    Path("labels.csv").write_text("\n".join(["path,label", *given, *more_rows]))
