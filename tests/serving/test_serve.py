"""`mbtool serve`."""

import base64
import http.client
import io
import json
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
import requests
from PIL import Image

from mbtool.inference import load
from mbtool.serving import server
from tests.parts import SIZE, write_parts
from tests.serving.commands import predictions, started

PATIENCE = 60
# mbtool with a limit on open files. Its answers wait for as long as a file named `hold` is there.
RESTRAINED = """
import os, resource, time
from mbtool.io import web
from mbtool.inference import Classifier
resource.setrlimit(resource.RLIMIT_NOFILE, ({files}, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
web.STALLED_SECONDS, predict = {stalled}, Classifier.predict
def held(*arguments):
    open("began", "w").close()
    while os.path.exists("hold"):
        time.sleep(0.01)
    return predict(*arguments)
Classifier.predict = held
import mbtool.__main__
"""


def address_of(process):
    assert select.select([process.stdout], [], [], PATIENCE)[0]
    return process.stdout.readline().strip()


def is_healthy(address):
    return requests.get(f"{address}/health", timeout=20).ok


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def connected(address):
    return socket.create_connection(("127.0.0.1", urlsplit(address).port), PATIENCE)


def is_refused(address):
    with suppress(ConnectionError), connected(address):
        return False
    return True


def posting(address, content, sent=None):
    """A connection on which the request has been sent, or so many bytes of its body."""
    connection = http.client.HTTPConnection(urlsplit(address).netloc, timeout=PATIENCE)
    connection.request("POST", "/predict", content[:sent], {"Content-Length": str(len(content))})
    return closing(connection)


@pytest.fixture
def image(support):
    return (support / "arc/000.png").read_bytes()


@pytest.fixture
def serving(support, tmp_path, monkeypatch):
    """Starts a server, and gives its process and its address. Its temporary folder is `tmp`."""
    monkeypatch.chdir(tmp_path)
    Path("tmp").mkdir()

    @contextmanager
    def running(files=1024, stalled=PATIENCE):
        program = [sys.executable, "-c", RESTRAINED.format(files=files, stalled=stalled)]
        command = [*program, "serve", "builtin:characters", "--support", support]
        environment = os.environ | {"TMPDIR": str(tmp_path / "tmp")}
        with subprocess.Popen(command, stdout=-1, stderr=-1, text=True, env=environment) as process:
            try:
                address = address_of(process)
                Path("began").unlink()
                yield process, address
            finally:
                process.kill()

    with ExitStack() as servers:
        yield lambda **options: servers.enter_context(running(**options))


def test_the_server_gives_several_clients_the_answers_of_predict(saved):
    expected = predictions(saved, "belt")
    with started("serve", saved) as process:
        address = address_of(process)
        assert address.startswith("http://127.0.0.1:") and is_healthy(address)

        def ask(content, **more):
            return requests.post(f"{address}/predict", content, timeout=PATIENCE, **more)

        def answer_for(each):
            return ask(Path(each["path"]).read_bytes(), params={"name": each["path"]}).json()

        with ThreadPoolExecutor(8) as clients:
            for found, each in zip(clients.map(answer_for, expected), expected, strict=True):
                assert found["probabilities"] == pytest.approx(each["probabilities"], abs=1e-5)
                assert (found.keys(), found["path"]) == (each.keys(), each["path"])
        refused = ask(b"no image")
        assert refused.status_code == 400 and "not a JPEG" in refused.json()["error"]
        assert ask(bytes(server.MOST_BYTES + 1)).status_code == 413
        for header in ({"Host": "rebound.test"}, {"Origin": "http://elsewhere.test"}):
            assert ask(b"", headers=header).status_code == 403


def test_other_machines_need_the_token_and_a_full_queue_is_refused(support, monkeypatch):
    classifier, image = load("builtin:characters").adapt(support), support / "arc/000.png"
    on_loopback = server.server_for
    monkeypatch.setattr(server, "server_for", lambda x, *_, **__: on_loopback(x, "127.0.0.1", 0))
    monkeypatch.setattr(server.runtime, "cores", lambda: 0)
    monkeypatch.setattr(server, "MOST_WAITING", 0)
    serving = server.ClassifierServer(classifier, "0.0.0.0", 0, token=None)

    def status(token):
        headers = {"Authorization": f"Bearer {token}"}
        client = serving.app.test_client()
        return client.post("/predict", data=image.read_bytes(), headers=headers).status_code

    assert [status(token) for token in ("", "wrong", serving.token)] == [401, 401, 200]
    began, may_end, predict = threading.Event(), threading.Event(), classifier.predict
    monkeypatch.setattr(
        classifier, "predict", lambda x: (began.set(), may_end.wait(PATIENCE), predict(x))[2]
    )
    with ThreadPoolExecutor() as threads:
        first = threads.submit(status, serving.token)
        assert began.wait(30) and status(serving.token) == 503
        may_end.set()
    assert first.result() == 200
    serving._server.close()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_the_server_once_it_has_answered_what_it_accepted(serving, image, number):
    process, address = serving()
    Path("hold").touch()
    with ExitStack() as clients:
        clients.enter_context(connected(address))  # which never asks, and is owed nothing
        waiting = [clients.enter_context(posting(address, image)) for _ in range(20)]
        uploading = clients.enter_context(posting(address, image, sent=10))
        process.send_signal(number)
        wait_until(lambda: is_refused(address))
        uploading.send(image[10:])
        Path("hold").unlink()
        for response in (each.getresponse() for each in (*waiting, uploading)):
            assert json.load(response)["label"] == "arc" and response.will_close
        assert process.wait(PATIENCE) == 0


@pytest.mark.parametrize("stalled", [0.5, PATIENCE], ids=["given up", "a second signal"])
def test_a_server_that_drops_a_request_says_so(serving, image, stalled):
    process, address = serving(stalled=stalled)
    with posting(address, image, sent=10):
        assert is_healthy(address)
        process.terminate()
        if stalled == PATIENCE:
            wait_until(lambda: is_refused(address))
            process.terminate()
        assert process.wait(20) == 1
    assert "1 of its requests unanswered" in process.stderr.read()


@pytest.mark.parametrize(("files", "count"), [(256, 400), (4096, 1200)])
def test_idle_and_slow_connections_keep_out_no_one(serving, image, files, count):
    resource = pytest.importorskip("resource")
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= hard < 4096:
        pytest.skip("too few files may be open")
    process, address = serving(files=files)
    beginnings = [b"", b"POST /pre", b"POST /predict HTTP/1.1\r\nContent-Length: 99\r\n\r\nx"]
    with ExitStack() as clients:
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4096), hard))
        clients.callback(resource.setrlimit, resource.RLIMIT_NOFILE, (soft, hard))
        for number in range(count):
            clients.enter_context(connected(address)).sendall(beginnings[number % 3])
        assert is_healthy(address)
        assert requests.post(f"{address}/predict", image, timeout=20).json()["label"] == "arc"
    process.terminate()
    assert process.wait(PATIENCE) == 0


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere `clean` removes the upload")
def test_a_killed_server_leaves_no_upload(serving, image):
    process, address = serving()
    Path("hold").touch()
    with posting(address, image + bytes(2_000_000)):
        wait_until(Path("began").exists)
        process.kill()
        process.wait(PATIENCE)
    assert not list(Path("tmp").iterdir())


@pytest.fixture
def ask(support, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    classifier = load("builtin:characters").adapt(support)
    serving = server.ClassifierServer(classifier, "127.0.0.1", 0, token=None)
    with closing(serving._server):
        yield lambda **request: serving.app.test_client().post("/predict", **request).json


def test_an_image_may_come_in_a_form_or_in_json(ask, support, image):
    expected, encoded = ask(data=image), base64.encodebytes(image).decode()
    assert ask(data={"file": (support / "arc/000.png", "a.png")}) == expected | {"path": "a.png"}
    assert ask(json={"image": encoded, "name": "a.png"}) == expected | {"path": "a.png"}
    assert ask(json={"image": f"data:image/png;base64,{encoded}"}) == expected
    for kind in ("application/json", "multipart/form-data", "application/x-www-form-urlencoded"):
        assert ask(data=image, content_type=kind) == expected
    two = {"file": [(support / f"arc/00{n}.png", "a.png") for n in range(2)]}
    first, _ = ask(data=two)["predictions"]
    assert first["probabilities"] == pytest.approx(expected["probabilities"], abs=1e-6)
    several = ask(json={"images": [{"image": "AAAA"}, {"image": encoded, "box": [9, 0, 0, 20]}]})
    assert "not a JPEG" in several["predictions"][0]["error"]
    assert several["predictions"][1] == ask(data=image, query_string={"box": "0,0,9,20"})
    assert "no patches" in ask(data=image, query_string={"heatmap": 1})["error"]
    for document in ({"picture": encoded}, {"image": "é?"}, {"image": 1}):
        assert "holds no image" in ask(json=document)["error"]


@pytest.mark.parametrize("name", ["scene.png", "scene.tif", "deep.png", "deep.tif", "deep.pgm"])
def test_an_upload_and_its_box_are_read_as_predict_reads_them(ask, support, tmp_path, name):
    scene = np.hstack([Image.open(support / each / "000.png") for each in ("arc", "hook")])
    Image.fromarray(scene * np.uint16(257) if "deep" in name else scene).save(tmp_path / name)
    part, content = f"{tmp_path / name}#box=64,0,128,64", (tmp_path / name).read_bytes()
    (expected,) = predictions("builtin:characters", "--support", support, part)
    found = ask(data=content, query_string={"name": part})
    assert found.pop("probabilities") == pytest.approx(expected["probabilities"], abs=1e-5)
    assert (found["label"], found["path"], found["box"]) == (
        "hook",
        expected["path"],
        expected["box"],
    )
    assert "outside" in ask(data=content, query_string={"name": "a#box=200,0,300,9"})["error"]


def test_a_checked_detector_draws_heat_maps_names_itself_and_watches_for_drift(photos):
    write_parts(Path("belt"), 30, first=150)
    check = load(photos[0], size=SIZE[1]).adapt("good").draw_check("belt", 5)
    check.save("line", dict.fromkeys(check.paths, "good"))
    serving = server.ClassifierServer(load("line").adapt(), "127.0.0.1", 0, token=None)
    with closing(serving._server):
        client = serving.app.test_client()
        assert client.get("/health").json["classifier"]["name"] == "line"
        routes = {each.rule for each in serving.app.url_map.iter_rules()}
        assert {*client.get("/openapi.json").json["paths"], "/openapi.json"} == routes
        answer = client.post("/predict?heatmap=1", data=Path("belt/hole-300.png").read_bytes()).json
        picture = Image.open(io.BytesIO(base64.b64decode(answer["heatmap"].split(",")[1])))
        assert (answer["decision"], picture.size) == ("flag", (240, 160))
        assert client.get("/drift").json == {"found": False, "reasons": [], "is_ready": False}
        for path in write_parts(Path("later"), 50, "stain", 700):
            client.post("/predict", data=Path(path).read_bytes())
        assert client.get("/drift").json["found"]
