"""Running `hf_hub_download` in a child process, which silence and signals can always end.

In a thread it could not be stopped, and would keep its lock and its draft in the hub's cache.
"""

import logging
import math
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from typing import IO, Any

import msgspec

from mbtool.io.downloading import BLOCK_BYTES, MOST_IN_VAIN, DownloadError, reason_of
from mbtool.io.waiting import Arrivals, Silence, watched

TOO_MANY_REQUESTS = 429
RATE_LIMIT_SECONDS = 300  # the longest that the hub asks a client to wait
STARTING_SECONDS = 60  # for the child to import the library, perhaps from a network disk
CLEANING_SECONDS = 1.0  # for the child to remove its draft

log = logging.getLogger(__name__)


class Request(msgspec.Struct):
    repository: str
    revision: str
    name: str
    cache: str
    patience: float  # seconds of silence, after which the library asks again
    force: bool = False


class News(msgspec.Struct):
    """One line from the child."""

    arrived: int = 0  # bytes, since the last line
    total: int = 0
    is_rate_limited: bool = False
    failure: str = ""


def download_from_hub(request: Request) -> None:
    program = [sys.executable, "-P", "-m", __name__, msgspec.json.encode(request).decode()]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(sys.path),
        "HF_HUB_DOWNLOAD_TIMEOUT": str(math.ceil(request.patience)),
    }
    with subprocess.Popen(
        program,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=environment,
        process_group=0,  # a second Ctrl+C would interrupt its cleaning
    ) as child:
        assert child.stdin and child.stdout
        try:
            watched(partial(_follow, child.stdout), MOST_IN_VAIN * request.patience, request.name)
        except Silence as silence:
            raise DownloadError(silence) from silence
        finally:
            child.stdin.close()
            with suppress(subprocess.TimeoutExpired):
                child.wait(CLEANING_SECONDS)
            child.kill()


def _follow(lines: IO[bytes], arrivals: Arrivals) -> None:
    arrivals.heard_at += STARTING_SECONDS
    for line in lines:
        news = msgspec.json.decode(line, type=News)
        if news.failure:
            raise DownloadError(news.failure)
        arrivals.add(news.arrived)
        arrivals.total = news.total or arrivals.total
        if news.is_rate_limited:
            log.info("The hub has had too many requests. Waiting to try again.")
            arrivals.heard_at += RATE_LIMIT_SECONDS


def _tell(**news: Any) -> None:
    with suppress(BrokenPipeError):
        os.write(sys.stdout.fileno(), msgspec.json.encode(News(**news)) + b"\n")


def _download(request: Request) -> None:
    import huggingface_hub as hub
    from huggingface_hub import constants
    from huggingface_hub.errors import HfHubHTTPError
    from huggingface_hub.utils.tqdm import tqdm

    class Telling(tqdm):
        def update(self, n: float | None = 1) -> None:
            _tell(arrived=int(n or 0), total=int(self.total or 0))

        def update_transfer(self, _count: int) -> None:
            """Xet reports its bytes here as they arrive, long before it writes them."""
            _tell()

    def notice_rate_limit(response: Any) -> None:
        if response.status_code == TOO_MANY_REQUESTS:
            _tell(is_rate_limited=True)

    constants.DOWNLOAD_CHUNK_SIZE = BLOCK_BYTES  # its own 10 MB make a slow line look silent
    url = hub.hf_hub_url(request.repository, request.name, revision=request.revision)
    _tell()
    with suppress(HfHubHTTPError):  # with no network, this fails without half a minute of retries
        hub.get_hf_file_metadata(url, timeout=2 * request.patience)
    hub.get_session().event_hooks["response"].append(notice_rate_limit)
    hub.hf_hub_download(
        request.repository,
        request.name,
        revision=request.revision,
        cache_dir=request.cache,
        force_download=request.force,
        tqdm_class=Telling,
    )


def _interrupt_when_stdin_closes() -> None:
    """The parent has given up, or is gone. The library cleans up after a KeyboardInterrupt."""
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(CLEANING_SECONDS)
    os._exit(1)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    threading.Thread(target=_interrupt_when_stdin_closes, daemon=True).start()
    try:
        _download(msgspec.json.decode(sys.argv[1], type=Request))
    except Exception as error:
        _tell(failure=reason_of(error))
