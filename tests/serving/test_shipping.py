"""A classifier on its way to other machines: versions, bundles, pipes, the server and a cluster."""

import json
import os
import shutil
import subprocess
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import requests
from ai_edge_litert.interpreter import Interpreter
from onnx.reference import ReferenceEvaluator
from PIL import Image

from mbtool.encoders import engines
from mbtool.encoders.registry import PUBLISHED
from mbtool.inference import load
from mbtool.serving import server
from tests.parts import write_parts
from tests.tiny import mbtool

# mbtool, in a process that ends at any use of the network, of TensorFlow or of telemetry.
SEALED = """
import os, sys
def watch(event, arguments):
    is_unwanted = event == "import" and arguments[0] in ("tensorflow", "openvino_telemetry")
    if is_unwanted or event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        print(event, arguments[0], file=sys.stderr, flush=True)
        os._exit(9)
sys.addaudithook(watch)
import mbtool.__main__
"""


def predictions(*command):
    return json.loads(mbtool("predict", *command, "--json").stdout)["predictions"]


@contextmanager
def started(*command):
    program = [
        sys.executable,
        "-c",
        SEALED if command[0] == "predict" else "import mbtool.__main__",
    ]
    with subprocess.Popen([*program, *command], stdin=-1, stdout=-1, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def saved(photos):
    write_parts(Path("hole"), 5, "hole", 500)
    examples = ["--support", "good", "--support", "hole", "--unlabelled", "belt"]
    mbtool("predict", *photos, *examples, "--save", "parts")
    return "parts"


def test_a_bundle_answers_as_the_checked_classifier_with_nothing_else(saved, monkeypatch):
    check = load(saved).adapt().draw_check("belt", max_error=0.3)
    check.save("checked", {path: Path(path).name.split("-")[0] for path in check.paths})
    expected = predictions("checked", "belt")
    mbtool("export", "checked", "--format", "bundle", "--out", "parts.mbtool")
    report = json.loads(zipfile.ZipFile("parts.mbtool").read("check-report.json"))
    assert report["accepted"] == sum(each["decision"] == "accept" for each in expected) > 0
    shutil.rmtree("work"), shutil.rmtree("encoders")
    monkeypatch.setattr("mbtool.encoders.encoding.weights_folder", None)
    mbtool("predict", "parts.mbtool", "--save", "copy")
    assert predictions("copy", "belt") == expected
    for precision, tolerance in (("float32", 1e-6), ("bfloat16", 0.1)):
        monkeypatch.setenv("MBTOOL_PRECISION", precision)
        with started("predict", "parts.mbtool", "-", "--jsonl") as process:
            for each in expected[:6]:  # each answer must come before the next question
                print(each["path"], file=process.stdin, flush=True)
                found = json.loads(process.stdout.readline())
                assert found["probabilities"] == pytest.approx(each["probabilities"], abs=tolerance)
                assert precision == "bfloat16" or found["decision"] == each["decision"]
            assert process.communicate() == ("", None) and process.returncode == 0


def test_a_damaged_or_forged_bundle_is_refused(saved):
    mbtool("export", saved, "--format", "bundle", "--out", "sound")
    Path("cut").write_bytes(Path("sound").read_bytes()[:-1000])
    assert "damaged" in mbtool("predict", "cut", "belt", exit_code=1).stderr
    with zipfile.ZipFile("sound") as sound, zipfile.ZipFile("forged", "w") as forged:
        for name in sound.namelist():
            forged.writestr(name, sound.read(name) + b" " * name.endswith(".tflite"))
    assert "another encoder" in mbtool("predict", "forged", "belt", exit_code=1).stderr


def test_features_of_another_precision_are_not_taken_from_the_cache(saved, monkeypatch):
    def features():
        return next(load(saved).adapt().predict(["belt/good-100.png"], features=True)).features

    exact = features()
    monkeypatch.setenv("MBTOOL_PRECISION", "bfloat16")
    if not engines._has_bfloat16():  # then LiteRT stands in for it, a little off
        monkeypatch.setattr(engines, "_has_bfloat16", lambda: True)
        copies = lambda path: [lambda x, f=f: 1.01 * f(x) for f in engines._in_litert(path)]  # noqa: E731
        monkeypatch.setattr(engines, "_in_openvino", copies)
    assert 0 < np.abs(features() - exact).max() < 0.02
    monkeypatch.setenv("MBTOOL_PRECISION", "float32")
    np.testing.assert_array_equal(features(), exact)


@pytest.mark.parametrize(
    ("examples", "style"),
    [(["good"], "tflite"), (["good", "hole"], "tflite"), (["good", "hole"], "onnx")],
)
def test_an_export_takes_any_size_and_decides(
    saved, photos, converted_stand_in, monkeypatch, examples, style
):
    weights = PUBLISHED["dinov2-small"].weights
    monkeypatch.setattr("mbtool.encoders.hub.file_digest", lambda _: weights)
    Path("none.csv").write_text("path,label,how\nbelt/stain-200.png,,none")
    support = [x for each in (*examples, "none.csv") for x in ("--support", each)]
    options = [*photos, *support, "--encoder", converted_stand_in[1]]
    mbtool("export", *options, "--format", style, "--out", "parts.model")
    expected = predictions(*options, "belt/good-100.png", "belt/hole-300.png", "belt/stain-201.png")
    images = np.stack([Image.open(each["path"]) for each in expected])
    if style == "tflite":
        found = Interpreter("parts.model").get_signature_runner()(images=images)
    else:
        model = ReferenceEvaluator("parts.model")
        found = dict(zip(model.output_names, model.run(None, {"images": images}), strict=True))
    probabilities = [list(each["probabilities"].values()) for each in expected]
    np.testing.assert_allclose(found["probabilities"], probabilities, atol=0.01)
    np.testing.assert_allclose(found["unknown"], [x["unknown"] for x in expected], atol=0.01)
    assert found["decision"][[0, 2]].tolist() == [0, 2]


def test_an_update_says_what_changed_and_can_be_undone(saved):
    write_parts(Path("stain"), 2, "stain", 400)
    before = predictions(saved, "belt")
    update = mbtool("predict", saved, "--support", "stain", "belt", "--save", saved, "--force")
    assert "New classes: stain." in update.stderr and "More images would help" in update.stderr
    moved = sum(
        a["label"] != b["label"] for a, b in zip(before, predictions(saved, "belt"), strict=True)
    )
    assert (
        f"{moved} of the 30 images changed their label: {moved} from 'good' to 'stain'"
        in update.stderr
    )
    assert "Warning" not in mbtool("predict", saved, "belt").stderr
    undo = update.stderr.split("To go back to it: mbtool ")[1].splitlines()[0]
    assert "Classes that are gone: stain." in mbtool(*undo.split()).stderr
    assert predictions(saved, "belt") == before
    assert load("parts.v2").adapt().classes == ["good", "hole", "stain"]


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


@pytest.mark.slow
def test_a_cluster_gives_the_same_answers_though_a_worker_is_killed(saved, monkeypatch):
    from distributed import LocalCluster

    from mbtool.inference import cluster

    monkeypatch.setattr(cluster, "SHARE", 2)
    Path("belt/all.csv").write_text("path\nhole-300.png\nhole-301.png")
    classifier, queries = load(saved).adapt(), ["belt", "gone.png"]
    expected = list(classifier.predict(queries))
    nowhere = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **nowhere) as local:
        answers = cluster.predict_on(local.scheduler_address, classifier, queries)
        found = [next(answers) for _ in range(5)]
        os.kill(local.workers[0].pid, 9)
        found += answers
        by_command = predictions(saved, "belt", "--dask", local.scheduler_address)
    assert [(type(x), x.path) for x in found] == [(type(x), x.path) for x in expected]
    assert (found[0], found[-1]) == (expected[0], expected[-1])
    for ours, printed, theirs in zip(found[1:-1], by_command, expected[1:-1], strict=True):
        for each in (ours.probabilities, printed["probabilities"]):
            assert each == pytest.approx(theirs.probabilities, abs=1e-5)
