"""Downloading an encoder, from a stand-in for the Hugging Face hub on 127.0.0.1."""

import hashlib
import os
import shutil
import signal
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub.constants
import numpy as np
import pytest

from mbtool.encoders import hub
from mbtool.encoders.protocol import Published
from mbtool.episode import Pretrained
from mbtool.errors import MbtoolError

REVISION, DEADLINE = "a" * 40, 60
WEIGHTS = np.random.default_rng(0).bytes(300_000)
ENCODER = Pretrained("tiny", hashlib.sha256(WEIGHTS).hexdigest(), 28)


class Hub(BaseHTTPRequestHandler):
    """Each request for the weights' content takes the next of the server's `troubles`."""

    def log_message(self, *arguments):
        pass

    def do_HEAD(self):
        self.begin(self.server.files[self.path.rpartition("/")[2]])

    def do_GET(self):
        content = self.server.files[name := self.path.rpartition("/")[2]]
        troubles = self.server.troubles if name == "model.safetensors" else []
        trouble = troubles.pop(0) if troubles else None
        if trouble == "rate limit":
            self.send_response(429)
            self.send_header("Retry-After", "3")
            self.send_header("Content-Length", "0")
            return self.end_headers()
        rest = self.begin(content, int(self.headers.get("Range", "=0-").partition("=")[2][:-1]))
        self.wfile.write(rest[: {"break": 100_000, "stall": 0}.get(trouble)])
        if trouble == "stall":
            self.server.is_stalled.set()
            self.server.closing.wait(DEADLINE)

    def begin(self, content, start=0):
        self.server.requests.append((self.command, start, self.headers.get("Authorization")))
        self.send_response(206 if start else 200)
        self.send_header("X-Repo-Commit", self.path.split("/")[-2])
        self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
        self.send_header("Content-Length", len(content) - start)
        self.end_headers()
        return content[start:]


@pytest.fixture
def server(tmp_path, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.files = {"config.json": b"{}", "model.safetensors": WEIGHTS}
    server.troubles, server.requests, server.cache = [], [], tmp_path / "hub/hub"
    server.is_stalled, server.closing = threading.Event(), threading.Event()
    threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("HF_TOKEN", "made-up")
    for name in ("HF_HUB_DOWNLOAD_TIMEOUT", "HF_HUB_OFFLINE", "HF_HUB_CACHE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(server.cache))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    published = Published("makers/tiny", REVISION, ENCODER.weights, 24)
    monkeypatch.setitem(hub.PUBLISHED, "tiny", published)
    yield server
    server.closing.set()
    server.shutdown()
    server.server_close()


def snapshot_with(server, files):
    (folder := server.cache / "models--makers--tiny/snapshots" / REVISION).mkdir(parents=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return folder


def test_an_encoder_is_fetched_once_with_the_token_and_after_a_break(server):
    server.troubles = ["break"]
    folder = hub.weights_folder(ENCODER, None)
    assert {x.name: x.read_bytes() for x in folder.iterdir()} == server.files
    assert {token for _, _, token in server.requests} == {"Bearer made-up"}
    assert server.requests[-1][1] > 0  # it asked only for the rest
    scanned = huggingface_hub.scan_cache_dir(server.cache)
    assert not scanned.warnings and [x.nb_files for x in scanned.repos] == [2]
    server.requests.clear()
    assert hub.weights_folder(ENCODER, None) == folder and not server.requests


def test_a_rate_limit_is_waited_out_though_silence_would_not_be(server, monkeypatch):
    monkeypatch.setenv("MBTOOL_DOWNLOAD_SECONDS", "1")
    snapshot_with(server, {"config.json": b"{}"})
    server.troubles = ["rate limit"]
    assert (hub.weights_folder(ENCODER, None) / "model.safetensors").read_bytes() == WEIGHTS


def test_what_an_earlier_release_left_in_the_cache_is_used_and_tidied(server):
    folder = snapshot_with(server, server.files | {".config.json.incomplete": b"{"})
    folder.with_name(f".{REVISION}.lock").touch()
    assert hub.weights_folder(ENCODER, None) == folder and not server.requests
    scanned = huggingface_hub.scan_cache_dir(server.cache)
    assert not scanned.warnings and [x.nb_files for x in scanned.repos] == [2]


def test_damaged_weights_are_fetched_again_and_altered_ones_refused(server):
    folder = snapshot_with(server, server.files | {"model.safetensors": bytes(len(WEIGHTS))})
    assert (hub.weights_folder(ENCODER, None) / "model.safetensors").read_bytes() == WEIGHTS
    (folder / "model.safetensors").unlink()
    server.files["model.safetensors"] = b"<html>Please log in</html>"
    with pytest.raises(MbtoolError, match="other weights"):
        hub.weights_folder(ENCODER, None)
    assert [each.name for each in folder.iterdir()] == ["config.json"]


def test_a_download_that_stalls_has_a_remedy(server, tmp_path, monkeypatch):
    monkeypatch.setenv("MBTOOL_DOWNLOAD_SECONDS", "1")
    folder, server.troubles = snapshot_with(server, {"config.json": b"{}"}), ["stall"] * 9
    with pytest.raises(MbtoolError, match=f"nothing arrived.*{REVISION}.*MBTOOL_SOURCES/tiny"):
        hub.weights_folder(ENCODER, None)
    assert not list(server.cache.rglob("*.incomplete"))
    (folder / "model.safetensors").write_bytes(WEIGHTS)
    monkeypatch.setenv("MBTOOL_SOURCES", str(tmp_path / "sources"))
    assert shutil.copytree(folder, tmp_path / "sources/tiny") == hub.weights_folder(ENCODER, None)


def test_ctrl_c_ends_a_command_whose_download_has_stalled(server, support, queries):
    server.troubles = ["stall"] * 9
    command = ["-m", "mbtool", "predict", "builtin:photos", "--support", support, queries]
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # or it may be ignored
    with subprocess.Popen(
        [sys.executable, *command],
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            assert server.is_stalled.wait(DEADLINE)
            process.send_signal(signal.SIGINT)
            process.communicate(timeout=20)
        finally:
            signal.signal(signal.SIGINT, previous)
            process.kill()
    assert process.returncode == 130 and not list(server.cache.rglob("*.incomplete"))
