"""TensorFlow Datasets' downloads, made to show progress, time out and stop on a signal.

It has no setting for any of these, and works in thread pools that Python waits for at exit.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import Any
from unittest import mock

from tensorflow_datasets.core.download import downloader, extractor

from mbtool.waiting import Progress, download_patience, watched


class _AtOnce:
    """In place of a thread pool."""

    def submit(self, function: Callable[..., Any], *arguments: Any, **named: Any) -> Future[Any]:
        outcome = Future[Any]()
        outcome.set_result(function(*arguments, **named))
        return outcome


@contextmanager
def watched_downloads() -> Iterator[None]:
    download, open_url = downloader._Downloader._sync_download, downloader._open_url
    patience = download_patience()

    def download_in_view(self: Any, url: str, *arguments: Any) -> Any:
        def work(progress: Progress) -> Any:
            current[url] = progress
            return download(self, url, *arguments)

        return watched(work, patience, PurePosixPath(url).name)

    @contextmanager
    def open_counted(url: str, **options: Any) -> Iterator[tuple[Any, Iterable[bytes]]]:
        with open_url(url, **options) as (response, blocks):
            current[url].total = int(response.headers.get("Content-Length") or 0)
            yield response, _counted(blocks, current[url])

    current: dict[str, Progress] = {}
    with (
        mock.patch.object(downloader._Downloader, "_sync_download", download_in_view),
        mock.patch.object(downloader, "_open_url", open_counted),
        mock.patch.object(downloader._Downloader, "_executor", _pool(), create=True),
        mock.patch.object(extractor._Extractor, "_executor", _pool(), create=True),
    ):
        yield


def _pool() -> property:
    """A property hides the pool that each instance sets for itself."""
    return property(lambda _self: _AtOnce(), lambda self, pool: vars(self).update(_executor=pool))


def _counted(blocks: Iterable[bytes], progress: Progress) -> Iterator[bytes]:
    for block in blocks:
        progress.add(len(block))
        yield block
