"""The page's server. It answers only the browser of the user who has its address."""

import logging
import secrets
import tempfile
import threading
import webbrowser
from pathlib import Path

import waitress
from flask import Flask, Response, abort, render_template, request

from mbtool.errors import MbtoolError
from mbtool.labelling.project import Project
from mbtool.labelling.routes import PAGE_FOLDER, routes_of

HOST = "127.0.0.1"
MOST_REQUEST_BYTES = 1 << 24
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class PageServer:
    """The token is in every address. A cookie would go to the machine's other ports too."""

    def __init__(self, project: Project, port: int) -> None:
        self.project, self.token = project, secrets.token_urlsafe(24)
        self.app = Flask(__name__, static_folder=None, template_folder=PAGE_FOLDER)
        self.app.add_url_rule("/", "index", lambda: render_template("index.html", token=self.token))
        self.app.register_blueprint(routes_of(project), url_prefix=f"/{self.token}")
        self.app.before_request(self._admit)
        self.app.after_request(_guarded)
        logging.getLogger("waitress").setLevel(logging.ERROR)  # a full queue is no news
        try:
            self._server = waitress.create_server(
                self.app, host=HOST, port=port, threads=8, max_request_body_size=MOST_REQUEST_BYTES
            )
        except OSError as error:
            cause = f"Port {port} cannot be used ({error.strerror})."
            raise MbtoolError(cause, "Choose another, or leave out --port.") from error
        self.port = int(self._server.effective_port)
        self.address = f"http://{HOST}:{self.port}/?token={self.token}"

    def serve(self, open_browser: bool) -> None:
        """Until it is interrupted."""
        self.project.pictures.start(self.project.given.ranges)
        try:
            with tempfile.TemporaryDirectory() as private:
                if open_browser:  # through a file, since other users can read a command's arguments
                    start = Path(private, "open.html")
                    start.write_text(f'<meta http-equiv="refresh" content="0; {self.address}">')
                    threading.Thread(
                        target=webbrowser.open, args=[start.as_uri()], daemon=True
                    ).start()
                self._server.run()
        finally:
            self.project.pictures.stop()

    def _admit(self) -> None:
        """Host stops a site that points its own name here, and Origin one that posts from afar."""
        host = request.headers.get("Host")
        given = request.args.get("token", "") if request.path == "/" else request.path.split("/")[1]
        if not (
            host in (f"{HOST}:{self.port}", f"localhost:{self.port}")
            and request.headers.get("Origin") in (None, f"http://{host}")
            and secrets.compare_digest(given.encode(), self.token.encode())
        ):
            abort(403, "Open the whole address that `mbtool label` printed.")


def _guarded(response: Response) -> Response:
    response.headers.update(HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    return response
