"""A scripted model behind the Anthropic Messages API, on loopback.

It finds the step that a conversation is about from the output paths in lyx's prompt, and asks a script for the moves
to make. It keeps no position of its own: how far a conversation has come is counted from its messages.
"""

import itertools
import json
import re
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from bench import Json

OUTPUT_LINE = re.compile(r"^- \w+(?: \(a folder\))?: (/.*)/outbox/[\w.]+$", re.MULTILINE)
COMPLAINT = "lyx did not accept your outputs"


@dataclass(frozen=True)
class Call:
    """A move: use one of the client's tools."""

    tool: str
    arguments: Json


@dataclass(frozen=True)
class Refusal:
    """A move: answer with an HTTP error."""

    status: int
    kind: str


@dataclass
class Turn:
    """What the model has been told since it last ended a turn."""

    step: Json
    session: str
    told: str
    is_complaint: bool
    results: list[Json] = field(default_factory=list)


Script = Callable[[Turn], list[Call | Refusal]]


def blocks(message: Json) -> list[Json]:
    content: str | list[Json] = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def current_turn(messages: list[Json], session: str) -> Turn | None:
    turn = None
    for block in (block for message in messages if message["role"] != "assistant" for block in blocks(message)):
        text = block.get("text", "")
        if folder := OUTPUT_LINE.search(text):
            turn = Turn(json.loads(Path(folder[1], "step.json").read_text()), session, text, is_complaint=False)
        elif turn and COMPLAINT in text:
            turn = Turn(turn.step, session, text, is_complaint=True)
        elif turn and block["type"] == "tool_result":
            turn.results.append(block)
    return turn


def stream(number: int, model: str, call: Call | None, usage: Counter[str]) -> Iterator[Json]:
    opening = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": model, "content": []}
    yield {"type": "message_start", "message": opening | {"usage": {**usage, "output_tokens": 0}}}
    if call:
        block: Json = {"type": "tool_use", "id": f"toolu_{number}", "name": call.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "That is all."}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    ending = {"stop_reason": "tool_use" if call else "end_turn"}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": usage["output_tokens"]}}
    yield {"type": "message_stop"}


class Model(ThreadingHTTPServer):
    def __init__(self, script: Script) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.script = script
        self.numbers = itertools.count(1)
        self.ended: list[Turn] = []
        """Each turn as it stood when the model ended it."""
        self.usage: Counter[str] = Counter()
        """The tokens reported in the steps' conversations."""
        threading.Thread(target=self.serve_forever, daemon=True).start()

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_port}"

    def server_close(self) -> None:
        self.shutdown()
        super().server_close()

    def __exit__(self, *_: object) -> None:
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    server: Model

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.split("?")[0] != "/v1/messages":
            return self.refuse(Refusal(404, "not_found_error"))
        # The client's side requests, such as for a title, have no tools.
        turn = current_turn(request["messages"], self.headers["X-Claude-Code-Session-Id"]) if request.get("tools") else None
        move = next(iter(self.server.script(turn)[len(turn.results) :]), None) if turn else None
        if isinstance(move, Refusal):
            return self.refuse(move)

        number = next(self.server.numbers)
        usage = Counter(input_tokens=1000 + number, output_tokens=10 + number)
        if turn:
            self.server.usage += usage
            if move is None:
                self.server.ended.append(turn)
        events = stream(number, request["model"], move, usage)
        self.answer(200, "text/event-stream", "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events))

    def refuse(self, refusal: Refusal) -> None:
        error = {"type": "error", "error": {"type": refusal.kind, "message": "Refused by the script."}}
        self.answer(refusal.status, "application/json", json.dumps(error))

    def answer(self, status: int, kind: str, body: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, format: str, *args: object) -> None:
        pass
