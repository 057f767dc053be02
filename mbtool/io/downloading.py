"""Downloads that show their progress, outlast a silence, and go on from where they stopped."""

import logging
from functools import partial
from pathlib import Path

from mbtool.io.waiting import Arrivals, Silence, watched

BLOCK_BYTES = 1 << 16  # small, or a slow line could not be told from a dead one
MOST_IN_VAIN = 3  # tries in a row that bring nothing new
PARTIAL_CONTENT, BEYOND_THE_END = 206, 416

log = logging.getLogger(__name__)


class DownloadError(Exception):
    """A download failed. The message gives the reason."""


def download(url: str, path: Path, patience: float) -> None:
    """Add to `path` what it lacks of the file. `patience` is in seconds of silence."""
    import requests

    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    most, in_vain, name = path.stat().st_size, 0, url.rpartition("/")[2]
    while True:
        try:
            return watched(partial(_append, url, path, patience), patience, name)
        except (Silence, requests.RequestException) as error:
            size, answer = path.stat().st_size, getattr(error, "response", None)
            most, in_vain = max(most, size), 0 if size > most else in_vain + 1
            if in_vain == MOST_IN_VAIN or (answer is not None and answer.status_code < 500):
                raise DownloadError(reason_of(error)) from error
            log.info("%s: %s. Trying again.", name, reason_of(error))


def _append(url: str, path: Path, patience: float, arrivals: Arrivals) -> None:
    import requests

    held = path.stat().st_size
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={held}-"} if held else {})
    with requests.get(url, headers=headers, stream=True, timeout=2 * patience) as response:
        if response.status_code == BEYOND_THE_END:
            return
        response.raise_for_status()
        arrivals.add(held if response.status_code == PARTIAL_CONTENT else 0)
        arrivals.total = arrivals.done + int(response.headers.get("Content-Length") or 0)
        # Unbuffered, so that a try which was given up writes nothing later.
        with path.open("ab" if arrivals.done else "wb", buffering=0) as file:
            for block in response.iter_content(BLOCK_BYTES):
                arrivals.add(len(block))
                file.write(block)


def reason_of(error: BaseException) -> str:
    """The innermost cause, such as "Connection refused", without the libraries' wrappings."""
    while cause := error.__cause__ or error.__context__:
        error = cause
    return getattr(error, "strerror", None) or " ".join(str(error).split()) or type(error).__name__
