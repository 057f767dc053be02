"""Spreading a classifier's queries over a Dask cluster. It needs the extra `mbtool[dask]`.

All that goes to the cluster is tasks, which the scheduler forgets once their client has gone.
"""

import itertools
import logging
import pickle
import uuid
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import dask
from distributed import Client, KilledWorker

from mbtool import __version__
from mbtool.errors import MbtoolError
from mbtool.images.locating import is_there
from mbtool.images.queries import Given, images_in
from mbtool.inference import Classifier, ImageRef, Outcome, Skipped
from mbtool.io import privacy
from mbtool.io.temporary import TemporaryFolder
from mbtool.names import as_text

SHARE = 64  # images in one task
TASKS_A_WORKER = 4  # that are under way at once. Only their answers are ever in memory.
RETRIES = 2  # of a task whose process has died
PATIENCE_SECONDS = 30  # for the scheduler, and for a first worker

log = logging.getLogger(__name__)


class Share(NamedTuple):
    images: list[ImageRef]
    worker: str | None  # the one that it was meant for
    future: Any


def predict_on(
    address: str, classifier: Classifier, images: Iterable[Given], features: bool = False
) -> Iterator[Outcome | Skipped]:
    """Answer as `Classifier.predict` does. Every worker must see the files at the same paths."""
    remaining = images_in(images)
    classifier.warn_of(classifier.predictor.shortfalls())
    with _connected(address) as client:
        command, waiting = f"mbtool-{uuid.uuid4().hex}", deque[Share]()
        task, bundle = _task_for(command), _delivered(client, classifier, command)
        while True:
            threads = client.nthreads()
            while len(waiting) < TASKS_A_WORKER * max(len(threads), 1):
                if not (share := list(itertools.islice(remaining, SHARE))):
                    break
                for image in share:  # the workers read them, and this process writes the results
                    privacy.note(image.path)
                absolute = [ImageRef(str(Path(each.path).absolute()), each.box) for each in share]
                request = pickle.dumps((absolute, features))
                # Left to itself, Dask would favour the one worker that has the bundle so far.
                worker = _least_busy(threads, waiting)
                placing = {"workers": [worker], "allow_other_workers": True} if worker else {}
                future = client.submit(
                    task, bundle, request, pure=False, retries=RETRIES, **placing
                )
                waiting.append(Share(share, worker, future))
            if not waiting:
                return
            answers, warnings = _reply_to(client, first := waiting.popleft())
            classifier.warn_of(warnings)
            yield from itertools.starmap(_as_named, zip(first.images, answers, strict=True))


def _connected(address: str) -> Client:
    try:
        return Client(address, timeout=PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise MbtoolError(
            f"No Dask scheduler answers at '{address}' ({error}).",
            "Give the address that `dask scheduler` prints, such as tcp://127.0.0.1:8786.",
        ) from error


def _delivered(client: Client, classifier: Classifier, key: str) -> Any:
    """The bundle as a task's result. Unlike scattered data, that outlives a worker's death."""
    with TemporaryFolder() as folder:
        classifier.bundle(path := folder / "bundle")
        content = path.read_bytes()
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": 2 * len(content)}):
        return client.submit(bytes, content, key=key)


def _task_for(command: str) -> Callable[[bytes, bytes], bytes]:
    """A nested function travels as its code, so the scheduler can do without mbtool."""
    wanted = __version__

    def mbtool_predict(bundle: bytes, request: bytes) -> bytes:
        try:
            from mbtool import __version__ as found
            from mbtool.export.dask_worker import answer
        except ImportError:
            found = ""
        if found != wanted:
            return pickle.dumps(f"It lacks mbtool {wanted}. Install the same release everywhere.")
        return answer(command, bundle, request)

    return mbtool_predict


def _least_busy(threads: dict[str, int], waiting: Iterable[Share]) -> str | None:
    tasks = Counter(share.worker for share in waiting if not share.future.done())
    return min(threads, key=lambda worker: (tasks[worker] + 1) / threads[worker], default=None)


def _reply_to(client: Client, share: Share) -> tuple[list[Outcome | Skipped], list[str]]:
    while True:
        try:
            reply = pickle.loads(share.future.result(PATIENCE_SECONDS))
            break
        except TimeoutError:
            if not client.nthreads():
                log.warning("The cluster has no worker. Waiting for one: Ctrl+C gives up.")
        except (KilledWorker, EOFError, BrokenPipeError) as error:
            cause = f"Several workers died on the images from {share.images[0].name} on."
            raise MbtoolError(cause, "Give them more memory, or see their logs.") from error
    if isinstance(reply, str):
        raise MbtoolError("A worker of the cluster cannot answer.", reply)
    answers, warnings = reply
    return answers, warnings


def _as_named(image: ImageRef, answer: Outcome | Skipped) -> Outcome | Skipped:
    """The answer under the name that the user gave. An empty reason means a missing file."""
    if not isinstance(answer, Skipped):
        return replace(answer, path=as_text(image.path), columns=image.columns)
    if not answer.reason and is_there(Path(image.path)):
        raise MbtoolError(
            f"A worker cannot see {answer.path}.",
            "Put the images on storage that every worker has at the same path.",
        )
    return Skipped(image.name, answer.reason or "No such file or directory")
