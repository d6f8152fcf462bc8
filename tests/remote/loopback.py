"""What the servers that are written in Python share. They listen on loopback only."""

import socket
import sys
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@dataclass
class Request:
    method: str
    path: str
    # By their names in lower case.
    headers: dict[str, str]


class Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "Server"

    def do_GET(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, self.path, headers)
        self.server.requests.append(request)
        time.sleep(self.server.latency_seconds)
        self.server.answer(request, self)

    do_HEAD = do_GET

    def start(self, status: int, size: int, headers: dict[str, str]) -> None:
        self.send_response_only(status)
        for name, value in {**headers, "content-length": str(size)}.items():
            self.send_header(name, value)
        self.end_headers()

    def reply(self, status: int, body: bytes = b"", headers: dict[str, str] | None = None) -> None:
        self.start(status, len(body), headers or {})
        if self.command != "HEAD":
            self.wfile.write(body)


class Server(ThreadingHTTPServer):
    """Serves from the start until the process ends, and records each request."""

    request_queue_size = 128

    def __init__(self, host: str = "127.0.0.1", latency_seconds: float = 0) -> None:
        super().__init__((host, 0), Exchange)
        self.url = f"http://{host}:{self.server_port}"
        self.latency_seconds = latency_seconds
        self.requests: list[Request] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def answer(self, request: Request, exchange: Exchange) -> None:
        raise NotImplementedError

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A client may hang up on a request that it no longer needs."""
        if not isinstance(sys.exc_info()[1], ConnectionError):
            super().handle_error(request, client_address)
