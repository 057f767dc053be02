"""TensorFlow Datasets' real builders and the Hugging Face client, against a server on 127.0.0.1."""

import os
import re
import shutil
import signal
import socket
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from tensorflow_datasets.core.download import checksums
from tensorflow_datasets.image_classification import mnist, omniglot

from mbtool.data.dataset import open_dataset
from mbtool.data.prepare import prepared
from mbtool.data.sources import tfds
from tests.sources import write_mnist
from tests.tiny import mbtool


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


class StallingHandler(QuietHandler):
    """Sends the first half of a large file, and then nothing."""

    def copyfile(self, source, destination):
        content = source.read()
        if len(content) < 2000:
            destination.write(content)
            return
        destination.write(content[: len(content) // 2])
        self.server.closing.wait(20)


@pytest.fixture
def server_of():
    servers = []

    def start(folder, handler=QuietHandler):
        server = ThreadingHTTPServer(("127.0.0.1", 0), partial(handler, directory=folder))
        server.closing = threading.Event()
        servers.append(server)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        return f"http://127.0.0.1:{server.server_port}/"

    yield start
    for server in servers:
        server.closing.set()
        server.shutdown()
        server.server_close()


@pytest.fixture
def serve(monkeypatch, server_of):
    """Point a builder at a folder, whose present files have the checksums that it expects."""
    return lambda builder, folder, handler=QuietHandler: point_at(
        monkeypatch, builder, server_of(folder, handler), folder
    )


def point_at(monkeypatch, builder, url, folder):
    infos = {url + path.name: checksums.compute_url_info(path) for path in folder.iterdir()}
    monkeypatch.setattr(builder, "url_infos", infos)
    if builder is omniglot.Omniglot:
        urls = {key: url + real.rsplit("/", 1)[1] for key, real in omniglot._DL_URLS.items()}
        monkeypatch.setattr(omniglot, "_DL_URLS", urls)
        monkeypatch.setattr(omniglot, "_NUM_CLASSES", 12)
        monkeypatch.setattr(omniglot, "_NUM_ALPHABETS", 4)
    else:
        monkeypatch.setattr(builder, "URL", url)
        monkeypatch.setattr(mnist, "_TRAIN_EXAMPLES", 240)
        monkeypatch.setattr(mnist, "_TEST_EXAMPLES", 240)


@pytest.mark.parametrize(
    ("name", "builder"), [("omniglot", omniglot.Omniglot), ("mnist", mnist.MNIST)]
)
def test_downloading_gives_the_same_store_as_the_files(workspace, sources, serve, name, builder):
    serve(builder, sources / name)
    result = mbtool("prepare", name, "--name", "downloaded", "--json")
    from_files, downloaded = (open_dataset(workspace, each) for each in (name, "downloaded"))
    rows = np.arange(from_files.info.store.images)
    assert result.stdout.startswith("{")
    assert downloaded.info.store == from_files.info.store
    assert downloaded.store.classes == from_files.store.classes
    np.testing.assert_array_equal(downloaded.store.read(rows), from_files.store.read(rows))
    left = sorted(path.name for path in (workspace.root / "data").iterdir())
    assert left == ["downloaded", "mnist", "omniglot"]


def test_fashion_mnist_is_not_built_from_mnists_files(empty_workspace, sources, serve, tmp_path):
    write_mnist(tmp_path / "fashion", seed=9)
    serve(mnist.MNIST, sources / "mnist")
    serve(mnist.FashionMNIST, tmp_path / "fashion")
    digits, garments = (prepared(empty_workspace, name) for name in ("mnist", "fashion_mnist"))
    pixel_sums = (each.store.read(np.arange(240)).sum() for each in (digits, garments))
    assert len(set(pixel_sums)) == 2
    mbtool("prepare", "fashion_mnist", "--from", tmp_path / "fashion", "--name", "from-files")
    assert open_dataset(empty_workspace, "from-files").info.store == garments.info.store


def test_any_image_set_is_found_by_name(empty_workspace, sources, serve):
    serve(mnist.KMNIST, sources / "mnist")
    summary = prepared(empty_workspace, "kmnist").info.store
    assert (summary.images, summary.size, summary.classes["test"]) == (480, 28, 10)


def test_an_error_page_is_not_kept_as_data(empty_workspace, serve, tmp_path):
    write_mnist(tmp_path / "served")
    serve(mnist.MNIST, tmp_path / "served")
    for path in (tmp_path / "served").iterdir():
        path.write_text("<html>Please log in</html>")
    assert "wrong checksum" in mbtool("prepare", "mnist", exit_code=1).stderr
    assert not list((empty_workspace.root / "data").iterdir())


@pytest.mark.parametrize("listening", [False, True], ids=["refused", "silent"])
def test_an_unreachable_source_says_which_files_to_put_where(sources, monkeypatch, listening):
    monkeypatch.setattr(tfds, "PATIENCE_SECONDS", 0.3)
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listening:
            port.listen()
        url = f"http://127.0.0.1:{port.getsockname()[1]}/"
        point_at(monkeypatch, omniglot.Omniglot, url, sources / "omniglot")
        message = mbtool("prepare", "omniglot", exit_code=1).stderr
    for expected in (
        "cannot be reached",
        f"{url}images_evaluation.zip",
        "--from",
        "MBTOOL_SOURCES",
    ):
        assert expected in message
    assert "small1" not in message


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("omniglott", "Did you mean 'omniglot'"),
        ("huggingface:mnist", "no data set named"),
        ("squad", "not an image-classification"),
        ("emnist/nothing", "cannot be loaded"),
    ],
)
def test_other_names_are_refused(name, message):
    assert message in mbtool("prepare", name, exit_code=2).stderr


def test_a_stalled_download_shows_its_bytes_and_ends_with_a_remedy(
    empty_workspace, sources, serve, monkeypatch, tmp_path
):
    monkeypatch.setenv("MBTOOL_DOWNLOAD_SECONDS", "1")
    serve(omniglot.Omniglot, sources / "omniglot", StallingHandler)
    said = mbtool("prepare", "omniglot", exit_code=1).stderr
    assert re.search(r"\.zip: [\d.]+ of [\d.]+ MB", said) and "nothing arrived for 1 s" in said
    assert not list((empty_workspace.root / "data").iterdir())
    (tmp_path / "fetched").mkdir()
    for url in (line.strip() for line in said.splitlines() if line.startswith("  http")):
        shutil.copy(sources / "omniglot" / url.rsplit("/", 1)[1], tmp_path / "fetched")
    mbtool("prepare", "omniglot", "--from", tmp_path / "fetched")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_stalled_download(empty_workspace, sources, serve, monkeypatch, number):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    serve(omniglot.Omniglot, sources / "omniglot", StallingHandler)
    monkeypatch.setattr(
        "mbtool.process.progress.log.info", lambda *_, **__: os.kill(os.getpid(), number)
    )
    mbtool("prepare", "omniglot", exit_code=128 + number)
    assert not list((empty_workspace.root / "data").iterdir())
    assert all(each.daemon for each in threading.enumerate() if "(run)" in each.name)
