"""Spreading a classifier's queries over a Dask cluster. It needs the extra `mbtool[dask]`."""

import itertools
import logging
import threading
import uuid
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from distributed import Client, Future, KilledWorker, WorkerPlugin, get_worker

from mbtool import __version__
from mbtool.errors import MbtoolError
from mbtool.images.boxes import split_box
from mbtool.images.locating import is_there
from mbtool.images.query_table import NeverATable
from mbtool.inference.answers import Prediction, Skipped
from mbtool.inference.bundle import write_bundle
from mbtool.inference.classifier import Classifier
from mbtool.inference.model import load
from mbtool.inference.reader import Given, each_image
from mbtool.names import as_text

SHARE = 32  # images in one task
TASKS_A_THREAD = 3  # that are under way at once. Only their answers are ever in memory.
PATIENCE_SECONDS = 30  # for the scheduler, and for a first worker

Answers = list[Prediction | Skipped]

log = logging.getLogger(__name__)


class Delivery(WorkerPlugin):
    """A classifier as a bundle. Dask gives it to every worker, also to one that joins later."""

    def __init__(self, bundle: bytes) -> None:
        self.bundle, self.version = bundle, __version__

    def setup(self, worker: Any) -> None:
        self._folder = TemporaryDirectory(dir=worker.local_directory)
        self._loading, self._classifier = threading.Lock(), list[Classifier]()

    def teardown(self, worker: Any) -> None:
        self._folder.cleanup()

    def classifier(self) -> Classifier:
        if self.version != __version__:
            cause = f"A worker has mbtool {__version__}, and this command {self.version}."
            raise MbtoolError(cause, "Install the same release everywhere.")
        with self._loading:
            if not self._classifier:
                (path := Path(self._folder.name, "bundle")).write_bytes(self.bundle)
                (model := load(path, workspace=self._folder.name)).reader.keep_nothing()
                self._classifier.append(model.adapt())
        return self._classifier[0]


def predict_on(
    address: str, classifier: Classifier, images: Iterable[Given], features: bool = False
) -> Iterator[Prediction | Skipped]:
    """Answer as `Classifier.predict` does. Every worker must see the files at the same paths."""
    names, learned = (name for name, _ in each_image(images)), classifier.learned
    classifier.warn_of(learned.shortfalls(learned.support.choices.limits))
    with _connected(address) as client, TemporaryDirectory() as scratch:
        write_bundle(bundle := Path(scratch, "bundle"), classifier.model, learned)
        client.register_plugin(Delivery(bundle.read_bytes()), key := f"mbtool-{uuid.uuid4().hex}")
        waiting = deque[tuple[list[str], Future[tuple[Answers, list[str]]]]]()
        try:
            while True:
                room = TASKS_A_THREAD * max(sum(client.nthreads().values()), 1)
                while len(waiting) < room and (share := list(itertools.islice(names, SHARE))):
                    paths = [str(Path(name).absolute()) for name in share]
                    waiting.append((share, client.submit(_answer, key, paths, features)))
                if not waiting:
                    return
                share, future = waiting.popleft()
                answers, warnings = _result_of(client, future, share)
                classifier.warn_of(warnings)
                yield from itertools.starmap(_as_named, zip(share, answers, strict=True))
        finally:
            with suppress(OSError):  # the scheduler may be gone
                client.cancel([future for _, future in waiting])
                client.unregister_worker_plugin(key)


def _connected(address: str) -> Client:
    try:
        return Client(address, timeout=PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise MbtoolError(
            f"No Dask scheduler answers at '{address}' ({error}).",
            "Give the address that `dask scheduler` prints, such as tcp://127.0.0.1:8786.",
        ) from error


def _result_of(client: Client, future: Any, share: list[str]) -> tuple[Answers, list[str]]:
    while True:
        try:
            answers, warnings = future.result(PATIENCE_SECONDS)
            return answers, warnings
        except TimeoutError:
            if not client.nthreads():
                log.warning("The cluster has no worker. Waiting for one: Ctrl+C gives up.")
        except KilledWorker as error:
            cause = f"Several workers died on the images from {as_text(share[0])} on."
            raise MbtoolError(cause, "Give the workers more memory.") from error


def _answer(key: str, paths: list[str], features: bool) -> tuple[Answers, list[str]]:
    """This runs on a worker."""
    delivery = get_worker().plugins[key]
    assert isinstance(delivery, Delivery)
    classifier = delivery.classifier()
    answers = list(classifier.predict(map(NeverATable, paths), features=features))
    lacking = [isinstance(x, Skipped) and not is_there(Path(x.path)) for x in answers]
    answers = [
        Skipped(x.path, "") if lacks else x for x, lacks in zip(answers, lacking, strict=True)
    ]
    return answers, classifier.support.ranges.warnings()


def _as_named(name: str, answer: Prediction | Skipped) -> Prediction | Skipped:
    """The answer under the name that the user gave. An empty reason means a missing file."""
    if isinstance(answer, Prediction):
        return replace(answer, path=as_text(split_box(name)[0]))
    if not answer.reason and is_there(Path(name)):
        raise MbtoolError(
            f"A worker cannot see {answer.path}.",
            "Put the images on storage that every worker has at the same path.",
        )
    return Skipped(as_text(name), answer.reason or "No such file or directory")
