"""Running the commands that ship a classifier."""

import json
import subprocess
import sys
from contextlib import contextmanager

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
