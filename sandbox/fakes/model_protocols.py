"""The two providers' APIs, as far as the clients need them: Anthropic's Messages and OpenAI's Responses."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]

# How Codex's own models run a command: by a script, which here prints what a direct call would have given.
SCRIPTED_TOOLS = ["exec_command", "write_stdin"]
SCRIPT = """// @exec: {{"yield_time_ms": 600000}}
const {{ session_id, exit_code, output }} = await tools.{tool}({arguments});
text(session_id ? `Process running with session ID ${{session_id}}` : `Process exited with code ${{exit_code}}`);
text(output);
"""


@dataclass(frozen=True)
class Call:
    """A move: use one of the client's tools."""

    tool: str
    arguments: Json


@dataclass(frozen=True)
class Exec:
    """A move: have Codex run this JavaScript, which calls its tools."""

    source: str


@dataclass(frozen=True)
class Say:
    """A move: end the turn with these words."""

    words: str


@dataclass(frozen=True)
class Result:
    """What a tool gave back."""

    text: str
    is_error: bool


def takes_scripts(request: Json) -> bool:
    return any(item.get("type") == "additional_tools" and item["tools"] for item in request.get("input", []))


def as_script(call: Call) -> Call | Exec:
    source = SCRIPT.format(tool=call.tool, arguments=json.dumps(call.arguments))
    return Exec(source) if call.tool in SCRIPTED_TOOLS else call


def heard_in_messages(request: Json) -> Iterator[str | Result]:
    for message in (message for message in request["messages"] if message["role"] != "assistant"):
        content = message["content"]
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            is_result = block["type"] == "tool_result"
            yield (
                Result(json.dumps(block["content"]), bool(block.get("is_error")))
                if is_result
                else block.get("text", "")
            )


def heard_in_responses(request: Json) -> Iterator[str | Result]:
    for item in request["input"]:
        if item.get("type") in ("function_call_output", "custom_tool_call_output"):
            yield Result(text := json.dumps(item["output"]), "Process exited with code 0" not in text)
        elif item.get("type") == "agent_message":
            yield from (part.get("encrypted_content", "") for part in item["content"])
        elif item.get("role") in ("user", "developer"):
            yield from (part.get("text", "") for part in item.get("content", []))


def messages_events(number: int, model: str, move: Call | Say, usage: Counter[str], for_an_hour: bool) -> Iterator[Json]:
    opening = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": model, "content": []}
    written = {f"ephemeral_{'1h' if for_an_hour else '5m'}_input_tokens": usage["cache_creation_input_tokens"]}
    yield {"type": "message_start", "message": opening | {"usage": {**usage, "output_tokens": 0, "cache_creation": written}}}
    if isinstance(move, Call):
        block: Json = {"type": "tool_use", "id": f"toolu_{number}", "name": move.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(move.arguments)}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": move.words}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    ending = {"stop_reason": "tool_use" if isinstance(move, Call) else "end_turn"}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": usage["output_tokens"]}}
    yield {"type": "message_stop"}


def responses_events(number: int, model: str, move: Call | Exec | Say, usage: Counter[str]) -> Iterator[Json]:
    if isinstance(move, Exec):
        item: Json = {"type": "custom_tool_call", "call_id": f"call_{number}", "name": "exec", "input": move.source}
    elif isinstance(move, Call):
        namespace, _, name = move.tool.rpartition(".")
        item = {
            "type": "function_call",
            "call_id": f"call_{number}",
            "namespace": namespace or None,
            "name": name,
        }
        item["arguments"] = json.dumps(move.arguments)
    else:
        item = {"type": "message", "role": "assistant", "id": f"msg_{number}"}
        item["content"] = [{"type": "output_text", "text": move.words}]
    # Here the input includes the cached.
    cached = {
        "cached_tokens": usage["cache_read_input_tokens"],
        "cache_write_tokens": usage["cache_creation_input_tokens"],
    }
    counts = {"input_tokens": usage.total() - usage["output_tokens"], "input_tokens_details": cached}
    counts |= {"output_tokens": usage["output_tokens"], "total_tokens": usage.total()}
    yield {"type": "response.created", "response": {"id": f"resp_{number}", "model": model}}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": f"resp_{number}", "usage": counts}}
