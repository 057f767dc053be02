"""What runs inside a Dask worker: it passes each task on to a process of mbtool's own.

That process has its own limits on threads and its own libraries, so the worker stays as it was for
other people's tasks. This module must therefore import nothing that changes a process.
"""

import os
import pickle
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from distributed import get_worker

PROGRAM = "mbtool.export.cluster_process"
IDLE_SECONDS = 10  # after which the process ends, whatever has become of the command
THREAD_LIMITS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")

_relays: dict[tuple[str, str], "_Relay"] = {}  # by worker and command


def answer(command: str, bundle: bytes, request: bytes) -> bytes:
    """The reply of this command's process, which is started if need be."""
    return _relays.setdefault((get_worker().id, command), _Relay()).ask(bundle, request)


class _Relay:
    """It takes one request at a time, since each keeps all of the worker's cores busy."""

    def __init__(self) -> None:
        self._turn, self._undoing = threading.Lock(), ExitStack()
        self._process: subprocess.Popen[bytes] | None = None
        self._idling: threading.Timer | None = None

    def ask(self, bundle: bytes, request: bytes) -> bytes:
        with self._turn:
            if self._idling:
                self._idling.cancel()
            try:
                process = self._process = self._process or self._started(bundle)
                assert process.stdin and process.stdout
                pickle.dump(request, process.stdin)
                process.stdin.flush()
                reply: bytes = pickle.load(process.stdout)
            except BaseException:
                self._end()
                raise
            self._idling = threading.Timer(IDLE_SECONDS, self._end_if_still_idle)
            self._idling.daemon = True
            self._idling.start()
            return reply

    def _started(self, bundle: bytes) -> subprocess.Popen[bytes]:
        worker = get_worker()
        # If the worker is killed, Dask itself removes what is in its folder.
        folder = self._undoing.enter_context(TemporaryDirectory(dir=worker.local_directory))
        (path := Path(folder, "bundle")).write_bytes(bundle)
        environment = {
            **os.environ,
            **dict.fromkeys(THREAD_LIMITS, str(worker.state.nthreads)),
            **dict.fromkeys(("TMPDIR", "MBTOOL_WORKSPACE", "MBTOOL_ENCODERS"), folder),
            "PYTHONPATH": os.pathsep.join(sys.path),
        }
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", PROGRAM, path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
        )
        self._undoing.enter_context(process)
        self._undoing.callback(process.kill)
        return process

    def _end_if_still_idle(self) -> None:
        with self._turn:
            if self._idling is threading.current_thread():
                self._end()

    def _end(self) -> None:
        self._process = None
        with suppress(OSError):  # a pipe to a dead process cannot be flushed
            self._undoing.close()
