import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest

from tests.sources import write_class_folders

CLASSES = ("arc", "hook", "zigzag")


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
def start(inbox):
    """Starts `mbtool label inbox`, and gives its process and the page's address."""

    @contextmanager
    def running(*options):
        command = ["label", "inbox", "--run", "builtin:characters", "--no-browser", *options]
        with subprocess.Popen([sys.executable, "-m", "mbtool", *command], stdout=-1) as process:
            try:
                yield process, process.stdout.readline().decode().strip()
            finally:
                process.kill()

    with ExitStack() as servers:
        yield lambda *options: servers.enter_context(running(*options))
