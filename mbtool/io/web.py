"""What mbtool's two servers share: that of the labelling page, and that of `mbtool serve`."""

import heapq
import logging
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import msgspec
import waitress
from flask import Flask, Response
from waitress import wasyncore
from waitress.channel import HTTPChannel
from waitress.task import WSGITask

from mbtool.errors import MbtoolError

LOOPBACK = "127.0.0.1"
FEWEST_CONNECTIONS, MOST_CONNECTIONS = 16, 2000
SPARE_FILES = 64  # that the process may need to open beside its connections
RECEIVED_AT_ONCE = 1 << 18  # bytes: each turn of the loop costs time for every open connection
LAST_CALL_SECONDS = 1  # once the server stops, for a client that has connected to begin its request
STALLED_SECONDS = 10  # with no request finished, after which a stopping server drops the rest


class _Task(WSGITask):
    def build_response_header(self) -> Any:
        """A stopping server tells each client to send no more on its connection."""
        channel = self.channel
        if not channel.server.accepting and len(channel.requests) == 1 and not channel.request:
            self.set_close_on_finish()
        return super().build_response_header()


class _Connection(HTTPChannel):
    task_class = _Task

    @property
    def is_owed_an_answer(self) -> bool:
        """A request counts as accepted from the moment that its headers have come."""
        arriving = self.request
        is_arriving = arriving is not None and arriving.headers_finished
        return bool(self.requests or self.total_outbufs_len or is_arriving)


class Server:
    """Waitress, in a loop that keeps room for new clients and finishes its work before it stops."""

    def __init__(self, app: Flask, host: str, port: int, **settings: Any) -> None:
        self._sockets: dict[int, Any] = {}
        self._capacity, self._signals, self._dropped = _most_connections(), 0, 0
        self._kept_free = self._capacity // 8  # for the connections that one turn accepts
        self._listener = waitress.create_server(
            app,
            self._sockets,
            host=host,
            port=port,
            connection_limit=self._capacity,
            recv_bytes=RECEIVED_AT_ONCE,
            **settings,
        )
        self._listener.channel_class = _Connection
        self.effective_port = int(self._listener.effective_port)

    def run(self, when_ready: Callable[[], object] = lambda: None) -> None:
        """Serve until SIGTERM or Ctrl+C, and then answer the requests that were accepted.

        Raises:
            MbtoolError: Some of them stalled, or a second signal came first.
        """
        try:
            with self._counting_signals():
                when_ready()
                while not self._signals:
                    self._turn()
                self._stop_listening()
                self._finish_requests()
        finally:
            self.close()
        if self._dropped:
            raise MbtoolError(
                f"The server stopped with {self._dropped} of its requests unanswered.",
                "Their clients must send them again.",
            )

    def close(self) -> None:
        self._listener.task_dispatcher.shutdown(timeout=0.5)
        for connection in self._connections():
            connection.handle_close()
        wasyncore.close_all(self._sockets)

    def _connections(self) -> list[_Connection]:
        return list(self._listener.active_channels.values())

    def _turn(self, seconds: float = 0.1) -> None:
        # Unlike `select`, `poll` can watch more than 1,024 files.
        wasyncore.loop(seconds, use_poll=True, map=self._sockets, count=1)
        if self._listener.accepting:
            self._accept_some()

    def _accept_some(self) -> bool:
        """Take waiting connections, and return whether there may be more."""
        self._make_room()
        active = self._listener.active_channels
        for _ in range(self._kept_free):
            if (before := len(active)) >= self._capacity:
                return False
            self._listener.handle_accept()
            if len(active) == before:
                return False
        return True

    def _make_room(self) -> None:
        """Close the connections that have been silent longest, so that they keep out no one."""
        if (excess := len(self._listener.active_channels) + self._kept_free - self._capacity) > 0:
            waited_for = (each for each in self._connections() if not each.requests)
            for connection in heapq.nsmallest(excess, waited_for, key=lambda x: x.last_activity):
                self._dropped += bool(self._signals and connection.is_owed_an_answer)
                connection.handle_close()

    def _stop_listening(self) -> None:
        """The system has accepted some connections on our behalf, which closing would reset."""
        for _ in range(self._listener.adj.backlog // self._kept_free + 1):
            if not self._accept_some():
                break
            self._turn(0)
        # The listener's own `close` would also close the pipe by which threads wake the loop.
        wasyncore.dispatcher.close(self._listener)

    def _finish_requests(self) -> None:
        stopped_at = progressed_at = time.monotonic()
        while (before := len(self._connections())) and self._signals < 2:
            self._turn()
            if (now := time.monotonic()) - stopped_at > LAST_CALL_SECONDS:
                for connection in self._connections():
                    if not connection.is_owed_an_answer:
                        connection.handle_close()
            if len(self._connections()) < before:
                progressed_at = now
            elif now - progressed_at > STALLED_SECONDS:
                break
        self._dropped += sum(each.is_owed_an_answer for each in self._connections())

    @contextmanager
    def _counting_signals(self) -> Iterator[None]:
        def count(*_: object) -> None:
            self._signals += 1

        with ExitStack() as undoing:
            if threading.current_thread() is threading.main_thread():  # no other gets signals
                for number in (signal.SIGINT, signal.SIGTERM):
                    undoing.callback(signal.signal, number, signal.signal(number, count))
            yield


def server_for(app: Flask, host: str, port: int, **settings: Any) -> Server:
    """A server that already listens. The settings are Waitress's."""
    # Waitress warns whenever requests queue, which is normal here.
    logging.getLogger("waitress").setLevel(logging.ERROR)
    try:
        return Server(app, host, port, **settings)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or str(error).rstrip(".")
        cause = f"Port {port} cannot be used on {host} ({reason})."
        raise MbtoolError(cause, "Choose another, or leave out --port.") from error


def json_response(document: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(document), status, mimetype="application/json")


def _most_connections() -> int:
    """Each may take two files: its socket, and a nameless one for a large body."""
    if sys.platform == "win32":
        most_files = 512  # that its `select` can watch
    else:
        import resource

        most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        if most_files == resource.RLIM_INFINITY:
            return MOST_CONNECTIONS
    return max(FEWEST_CONNECTIONS, min((most_files - SPARE_FILES) // 2, MOST_CONNECTIONS))
