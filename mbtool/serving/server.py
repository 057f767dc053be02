"""An image's bytes in, and the JSON of `predict` out."""

import ipaddress
import secrets
import socket
import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
from flask import Flask, Response, abort, request
from werkzeug.exceptions import HTTPException

from mbtool import __version__
from mbtool.errors import UsageError
from mbtool.images.thumbnails import inline
from mbtool.inference import Classifier, Drift, ImageRef, Outcome, Skipped
from mbtool.io.web import LOOPBACK, json_response, server_for
from mbtool.process import runtime
from mbtool.report.answers import json_object
from mbtool.report.heatmaps import Heatmaps
from mbtool.serving.openapi import DESCRIPTION
from mbtool.serving.uploads import upload_in

MOST_BYTES = 50_000_000
MOST_WAITING = 32  # requests, beyond those that are being answered
SPARE_THREADS = 4  # so that the health route and refusals never wait for an answer
RECENT = 100  # requests, which are held against the checked folder
PATIENCE_SECONDS = 30  # with a client that has stopped sending


class ClassifierServer:
    def __init__(self, classifier: Classifier, host: str, port: int, token: str | None) -> None:
        """A token is demanded if one is given, and made up if other machines could connect."""
        self.classifier, address = classifier, _address_of(host)
        self.token = token or (None if address.is_loopback else secrets.token_urlsafe(24))
        at_once = runtime.cores() + 1
        self._answering = threading.Semaphore(at_once)
        self._admitted = threading.Semaphore(at_once + MOST_WAITING)
        self.app = Flask(__name__, static_folder=None)
        self.app.config["MAX_CONTENT_LENGTH"] = MOST_BYTES
        self.app.add_url_rule("/health", "health", self._health)
        self.app.add_url_rule("/openapi.json", "openapi", lambda: json_response(DESCRIPTION))
        self._heatmaps = Heatmaps.of(classifier.predictor.embedder)
        self.app.add_url_rule("/predict", "predict", self._predict, methods=["POST"])
        self.app.add_url_rule("/drift", "drift", self._drift)
        self._watch = classifier.watch(RECENT)
        self.app.register_error_handler(HTTPException, _as_json)
        # The encoder loads on its first image, which must be before the health route says ready.
        list(classifier.predict([np.zeros((8, 8), np.uint8)]))
        self._server = server_for(
            self.app,
            str(address),
            port,
            threads=at_once + MOST_WAITING + SPARE_THREADS,
            channel_timeout=PATIENCE_SECONDS,
            # Up to this size a body is taken in, so that its sender can read the refusal.
            max_request_body_size=2 * MOST_BYTES,
        )
        shown = socket.gethostname() if address.is_unspecified else str(address)
        shown = f"[{shown}]" if ":" in shown else shown
        self.address = f"http://{shown}:{self._server.effective_port}"

    def serve(self, when_ready: Callable[[], object]) -> None:
        """Serve until SIGTERM or Ctrl+C, and then answer the requests that were accepted."""
        self._server.run(when_ready)

    def _predict(self) -> Response:
        self._check_sender()
        if not self._admitted.acquire(blocking=False):
            abort(503, "Too many requests are waiting. Try again in a moment.")
        try:
            with self._answering:
                upload = upload_in(request)
                if upload.wants_heatmap and not self._heatmaps:
                    abort(400, "This classifier has no patches to draw a heat map from.")
                answers = list(self.classifier.predict(upload.images))
                pairs = zip(upload.images, answers, strict=True)
                found = [self._described(*each, upload.wants_heatmap) for each in pairs]
        finally:
            self._admitted.release()
        if upload.is_list:
            return json_response({"predictions": found})
        if isinstance(answers[0], Skipped):
            abort(400, f"The body cannot be read as an image: {answers[0].reason}.")
        return json_response(found[0])

    def _described(
        self, image: ImageRef, answer: Outcome | Skipped, with_heatmap: bool
    ) -> dict[str, object]:
        if isinstance(answer, Skipped):
            return {"path": image.path, "error": answer.reason}
        if with_heatmap and self._heatmaps and answer.unusual is not None:
            answer = replace(answer, heatmap=inline(self._heatmaps.over(image, answer.unusual)))
        return json_object(self._watch.see(answer))

    def _health(self) -> Response:
        """It needs no token, so it names no class and no path."""
        predictor = self.classifier.predictor
        own = {"name": Path(predictor.model.run.name).name, "fingerprint": predictor.fingerprint}
        return json_response({"status": "ready", "classifier": own, "mbtool_version": __version__})

    def _drift(self) -> Response:
        self._check_sender()
        if not self._watch.can_tell:
            abort(404, "Only a classifier that was checked on 50 images or more can notice drift.")
        drift = self._watch.drift()
        return json_response(vars(drift or Drift(False, [])) | {"is_ready": bool(drift)})

    def _check_sender(self) -> None:
        """Demand the token. Without one, refuse what a page from elsewhere makes a browser send."""
        if self.token:
            given = request.headers.get("Authorization", "").encode()
            if not secrets.compare_digest(given, f"Bearer {self.token}".encode()):
                abort(401, "Send the server's token, in the header 'Authorization: Bearer TOKEN'.")
            return
        own = ("localhost", LOOPBACK, urlsplit(self.address).hostname)
        if urlsplit(request.host_url).hostname not in own or "Origin" in request.headers:
            abort(403, "Without a token, only programs on this machine may ask. Set MBTOOL_TOKEN.")


def _address_of(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    try:
        return ipaddress.ip_address(LOOPBACK if host == "localhost" else host)
    except ValueError:
        remedy = f"Give {LOOPBACK} for this machine alone, or 0.0.0.0 for all of its networks."
        raise UsageError(f"--host is '{host}', which is no IP address.", remedy) from None


def _as_json(error: HTTPException) -> Response:
    too_large = f"The image has more than {MOST_BYTES // 10**6} MB."
    response = json_response(
        {"error": too_large if error.code == 413 else error.description}, error.code or 500
    )
    extra = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
    response.headers.update(extra.get(response.status_code, {}))
    return response
