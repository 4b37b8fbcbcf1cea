"""Stands in for Ollama, at its usual address. `sandbox/run local` has the real one."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer


class SmallModel(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"message": {"content": "```\nsmall\n```"}}).encode())

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def small_model() -> Iterator[None]:
    with HTTPServer(("127.0.0.1", 11434), SmallModel) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
