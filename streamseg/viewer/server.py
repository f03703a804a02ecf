"""HTTP on loopback, and the guards that every request passes.

Any website that the person visits can send requests to this port. The token in the path keeps
those out, as it does other users of the machine. Host is checked against a name that an attacker
points at loopback, and Origin against a page that has learned the token.
"""

from __future__ import annotations

import json
import logging
import os
import re
import secrets
import socketserver
from collections.abc import Callable, Mapping
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote

from streamseg.errors import StreamsegError, UsageError, option
from streamseg.text import printable
from streamseg.viewer.pyramid import Closed

ADDRESS = "127.0.0.1"
# With any port, since an SSH tunnel may bring ours to another.
LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.I)
SHARED = "iiif/"  # Other viewers may read what lies under this.
MOST_BODY_BYTES = 2 << 20
IDLE_SECONDS = 120
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",  # The address holds the token.
    "X-Content-Type-Options": "nosniff",
}


class Refusal(StreamsegError):
    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


class Request(NamedTuple):
    method: str
    base: str  # the viewer's URL, as the client knows it
    path: str  # after that
    query: dict[str, str]
    accept: str
    body: Any  # from JSON


class Response(NamedTuple):
    content: bytes = b""
    type: str = "text/plain"
    status: HTTPStatus = HTTPStatus.OK
    headers: Mapping[str, str] = {}

    @classmethod
    def of(cls, value: Any, status: HTTPStatus = HTTPStatus.OK) -> Response:
        return cls(json.dumps(value).encode(), "application/json", status)

    @classmethod
    def redirect(cls, url: str) -> Response:
        return cls(status=HTTPStatus.SEE_OTHER, headers={"Location": url})


class Server(socketserver.ThreadingTCPServer):
    daemon_threads, request_queue_size = True, 64
    allow_reuse_address = os.name != "nt"  # There, it would let two servers share a port.

    def __init__(self, port: int, origin: str | None, answer: Callable[[Request], Response]):
        """`origin` is a further one that may read what is shared."""
        self.token, self.origin, self.answer = secrets.token_urlsafe(18), origin, answer
        try:
            super().__init__((ADDRESS, port), _Handler)
        except OSError as error:
            raise UsageError(f"cannot listen on {option('port', port)}: {error.strerror}") from None
        self.url = f"http://{ADDRESS}:{self.server_address[1]}/{self.token}/"


class _Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version, timeout, disable_nagle_algorithm = "HTTP/1.1", IDLE_SECONDS, True

    def handle(self) -> None:
        with suppress(ConnectionError):  # A browser drops the tiles that have left its screen.
            super().handle()

    def log_message(self, *_: Any) -> None:
        """Paths hold the token."""

    def do_GET(self) -> None:
        self._sharing: dict[str, str] = {}
        try:
            response = self._answer()
        except Exception as error:
            response = _failure(error)._replace(headers={"Connection": "close"})
        own = {"Content-Type": response.type, "Content-Length": str(len(response.content))}
        self.send_response(response.status)
        for name, value in {**HEADERS, **self._sharing, **own, **response.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(response.content)

    do_HEAD = do_POST = do_OPTIONS = do_GET

    def _answer(self) -> Response:
        host, (whole, _, query) = self.headers.get("Host", ""), self.path.partition("?")
        token, slash, path = whole.removeprefix("/").partition("/")
        if not LOOPBACK.fullmatch(host):
            raise Refusal(HTTPStatus.FORBIDDEN, f"this viewer answers only as {ADDRESS}")
        if not secrets.compare_digest(token.encode(), self.server.token.encode()):
            raise Refusal(HTTPStatus.FORBIDDEN, "open the whole URL that `streamseg view` printed")
        self._check_origin(host, path)
        base = f"http://{host}/{token}/"
        if self.command == "OPTIONS":
            return Response()
        if not slash:
            return Response.redirect(base)
        method, body = ("POST", self._body()) if self.command == "POST" else ("GET", None)
        accept = self.headers.get("Accept", "")
        return self.server.answer(
            Request(method, base, unquote(path), dict(parse_qsl(query)), accept, body)
        )

    def _check_origin(self, host: str, path: str) -> None:
        origin = self.headers.get("Origin")
        if origin in (None, f"http://{host}"):
            return
        assert origin is not None
        # A page that is opened from a file has the origin "null".
        is_local = origin == "null" or LOOPBACK.fullmatch(re.sub("^https?://", "", origin))
        is_reading = path.startswith(SHARED) and self.command != "POST"
        if not (is_reading and (is_local or origin == self.server.origin)):
            raise Refusal(HTTPStatus.FORBIDDEN, f"a page of {origin} may not ask for this")
        self._sharing = {
            "Access-Control-Allow-Origin": origin,
            "Access-Control-Allow-Headers": "Accept",
            "Access-Control-Allow-Private-Network": "true",
        }

    def _body(self) -> Any:
        length = self.headers.get("Content-Length", "")
        if not re.fullmatch("[0-9]{1,9}", length) or int(length) > MOST_BODY_BYTES:
            raise Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "the request is too large")
        content = self.rfile.read(int(length))
        if self.headers.get_content_type() != "application/json":  # No form can send this.
            raise Refusal(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "the request must be JSON")
        with suppress(ValueError, RecursionError):
            if isinstance(body := json.loads(content), dict):
                return body
        raise Refusal(HTTPStatus.BAD_REQUEST, "the request must be a JSON object")


def _failure(error: Exception) -> Response:
    if isinstance(error, Refusal):
        status = error.status
    elif isinstance(error, Closed):
        status = HTTPStatus.SERVICE_UNAVAILABLE
    elif isinstance(error, StreamsegError):
        status = HTTPStatus.UNPROCESSABLE_ENTITY
    else:
        logging.getLogger(__name__).error("the viewer failed", exc_info=error)
        status = HTTPStatus.INTERNAL_SERVER_ERROR
    message = printable(str(error) or type(error).__name__)
    return Response(f"{message}\n".encode(), "text/plain; charset=utf-8", status)
