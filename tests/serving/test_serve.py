"""`mbtool serve`."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import requests

from mbtool.inference import load
from mbtool.serving import server
from tests.serving.commands import predictions, started


def test_the_server_gives_several_clients_the_answers_of_predict(saved):
    expected = predictions(saved, "belt")
    with started("serve", saved) as process:
        address = process.stdout.readline().strip()
        assert address.startswith("http://127.0.0.1:") and requests.get(f"{address}/health").ok

        def ask(content, **more):
            return requests.post(f"{address}/predict", content, **more)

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
        classifier, "predict", lambda x: (began.set(), may_end.wait(), predict(x))[2]
    )
    with ThreadPoolExecutor() as threads:
        first = threads.submit(status, serving.token)
        assert began.wait(30) and status(serving.token) == 503
        may_end.set()
    assert first.result() == 200
    serving._server.close()
