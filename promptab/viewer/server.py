"""The HTTP server: who may ask, and for what."""

import secrets
import socket
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from urllib.parse import parse_qsl

from promptab.access import FOREIGN_REQUEST, is_own_request
from promptab.viewer.site import Response, Site

_NO_SECRET = "This address lacks the secret. Use the one that `promptab view` gave when it started."
_HEADERS = {
    "Allow": "GET, HEAD",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class Server(ThreadingTCPServer):
    """Serves a site under a secret path. A cookie would also go to other accounts' ports."""

    daemon_threads = True

    def __init__(self, listener: socket.socket, site: Site) -> None:
        super().__init__(listener.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.site = site
        self.secret = secrets.token_hex(16)
        self.port: int = listener.getsockname()[1]
        self.origin = f"http://127.0.0.1:{self.port}"
        self.address = f"{self.origin}/{self.secret}/"


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 60

    def handle(self) -> None:
        # A browser hangs up whenever its reader moves on.
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        """Log nothing, since each path holds the secret."""

    def _answer(self) -> None:
        response = self._response()
        self.send_response(response.status)
        self.send_header("Content-Type", f"{response.media_type}; charset=utf-8")
        self.send_header("Content-Length", str(len(response.body)))
        for name, value in _HEADERS.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(response.body)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = _answer  # noqa: N815

    def _response(self) -> Response:
        path, _, query = self.path.partition("?")
        secret, slash, page = path.removeprefix("/").partition("/")
        if not is_own_request(self.command, self.headers.items()):
            return _refusal(HTTPStatus.FORBIDDEN, FOREIGN_REQUEST)
        if not (secrets.compare_digest(secret.encode(), self.server.secret.encode()) and slash):
            return _refusal(HTTPStatus.FORBIDDEN, _NO_SECRET)
        if self.command not in ("GET", "HEAD"):
            return _refusal(HTTPStatus.METHOD_NOT_ALLOWED, "These pages are read-only.")
        return self.server.site.get(page, dict(parse_qsl(query)))


def _refusal(status: HTTPStatus, reason: str) -> Response:
    return Response(reason.encode(), status, "text/plain")
