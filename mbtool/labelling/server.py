"""The page's server. It answers only the browser of the user who has its address."""

import secrets
import threading
import webbrowser
from contextlib import suppress

from flask import Flask, Response, abort, redirect, render_template, request

from mbtool.io.web import LOOPBACK, server_for
from mbtool.labelling.project import Project
from mbtool.labelling.routes import PAGE_FOLDER, routes_of

MOST_REQUEST_BYTES = 1 << 24
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class PageServer:
    """Serves the page on 127.0.0.1 to whoever has its secret token.

    The token is in every address, since a cookie would also be sent to the machine's other ports.
    """

    def __init__(self, project: Project, port: int) -> None:
        self.project, self.token = project, secrets.token_urlsafe(24)
        self._tickets = set[str]()
        self.app = Flask(__name__, static_folder=None, template_folder=PAGE_FOLDER)
        self.app.add_url_rule("/", "index", lambda: render_template("index.html", token=self.token))
        self.app.register_blueprint(routes_of(project), url_prefix=f"/{self.token}")
        self.app.before_request(self._admit)
        self.app.after_request(_guarded)
        self._server = server_for(
            self.app, LOOPBACK, port, threads=8, max_request_body_size=MOST_REQUEST_BYTES
        )
        self.port = int(self._server.effective_port)
        self.address = f"http://{LOOPBACK}:{self.port}/?token={self.token}"

    def serve(self, open_browser: bool) -> None:
        """Embed the images and serve the page, until the process is interrupted."""
        with self.project:
            if open_browser:
                threading.Thread(target=webbrowser.open, args=[self.ticket()], daemon=True).start()
            self._server.run()

    def ticket(self) -> str:
        """Make an address that opens the page only once, to start the browser with.

        The token itself must not be passed, since other users can read a command's arguments.
        """
        self._tickets.add(ticket := secrets.token_urlsafe(24))
        return f"http://{LOOPBACK}:{self.port}/?ticket={ticket}"

    def _admit(self) -> None:
        """Refuse a request unless it is local, and has the token or an unused ticket.

        Checking Host stops DNS rebinding, and checking Origin stops posts from other sites.
        """
        host = request.headers.get("Host")
        given = request.args.get("token", "") if request.path == "/" else request.path.split("/")[1]
        is_local = host in (f"{LOOPBACK}:{self.port}", f"localhost:{self.port}")
        if is_local and request.headers.get("Origin") in (None, f"http://{host}"):
            if secrets.compare_digest(given.encode(), self.token.encode()):
                return
            with suppress(KeyError):
                self._tickets.remove(request.args["ticket"])
                abort(redirect(self.address))
        abort(403, "Open the whole address that `mbtool label` printed.")


def _guarded(response: Response) -> Response:
    response.headers.update(HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    return response
