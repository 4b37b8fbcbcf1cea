"""The HTTP server under the loopback GitHub."""

import gzip
import json
import socketserver
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, unquote


@dataclass
class Request:
    method: str
    path: str
    query: dict[str, str]
    headers: Message
    body: bytes

    def is_empty_post(self) -> bool:
        """Whether it can make nothing, and only shows what its token may do."""
        return (self.method, self.body) == ("POST", b"{}")


@dataclass
class Reply:
    status: int
    body: object = b""
    """Bytes go as they are, anything else as JSON."""
    headers: dict[str, str] = field(default_factory=dict)


def text(status: int, words: str, kind: str = "plain", **headers: str) -> Reply:
    return Reply(status, words.encode(), {"Content-Type": f"text/{kind}; charset=utf-8"} | headers)


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, answer: Callable[[Request], Reply | None]) -> None:
        """When `answer` gives None, the connection is closed without a word."""
        super().__init__(("127.0.0.1", 0), Handler)
        self.answer = answer
        self.origin = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request: object, client_address: object) -> None:
        # The suites kill clients at any moment. Any other error is a fault here, and must be seen.
        if not isinstance(sys.exception(), ConnectionError | EOFError):
            super().handle_error(self.socket, str(client_address))


class Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self) -> None:
        # Some clients silently repeat a request that died on a reused connection, which would hide a lost reply.
        self.close_connection = True
        path, _, query = self.path.partition("?")
        request = Request(self.command, unquote(path), dict(parse_qsl(query)), self.headers, self.read_body())
        if not (reply := self.server.answer(request)):
            return
        body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        usual = {"Content-Type": "application/json; charset=utf-8", "Content-Length": str(len(body))}
        self.send_response(reply.status)
        for name, value in (usual | reply.headers | {"Connection": "close"}).items():
            self.send_header(name, value)
        self.end_headers()
        if request.method != "HEAD":
            self.wfile.write(body)

    do_GET = do_HEAD = do_POST = do_PATCH = do_PUT = do_DELETE = serve

    def read_body(self) -> bytes:
        if self.headers.get("Transfer-Encoding", "").lower() == "chunked":
            chunks = []
            while size := int(self.read_line().split(b";")[0], 16):
                chunks.append(self.read_exactly(size))
                self.read_line()
            while self.read_line().strip():
                pass
            body = b"".join(chunks)
        else:
            body = self.read_exactly(int(self.headers["Content-Length"] or 0))
        return gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body

    def read_line(self) -> bytes:
        if not (line := self.rfile.readline()).endswith(b"\n"):
            raise EOFError
        return line

    def read_exactly(self, size: int) -> bytes:
        if len(data := self.rfile.read(size)) < size:
            raise EOFError
        return data

    def log_message(self, format: str, *args: object) -> None:
        pass
