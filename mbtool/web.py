"""What mbtool's two servers share: that of the labelling page, and that of `mbtool serve`."""

import logging
from typing import Any

import msgspec
import waitress
from flask import Flask, Response

from mbtool.errors import MbtoolError

LOOPBACK = "127.0.0.1"


def server_for(app: Flask, host: str, port: int, **settings: Any) -> Any:
    """A Waitress server that already listens. Its `run` serves until the process is interrupted."""
    # Waitress warns whenever requests queue, which is normal here.
    logging.getLogger("waitress").setLevel(logging.ERROR)
    try:
        return waitress.create_server(app, host=host, port=port, **settings)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or str(error).rstrip(".")
        cause = f"Port {port} cannot be used on {host} ({reason})."
        raise MbtoolError(cause, "Choose another, or leave out --port.") from error


def json_response(document: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(document), status, mimetype="application/json")
