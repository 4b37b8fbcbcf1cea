"""The real Codex."""

import re
import unittest

import clients
from model import Move, Refusal, Turn
from wire import Call
from work import sound


class Codex(clients.Cases):
    client, other, login = "codex", "claude", "codex login"
    overload = Refusal(503, "server_is_overloaded")
    no_credit = Refusal(429, "insufficient_quota")

    def limit(self, reset: int) -> Refusal:
        facts = {"used-percent": "100", "window-minutes": "300", "reset-at": str(reset)}
        return Refusal(429, "usage_limit_reached", headers={f"x-codex-primary-{name}": it for name, it in facts.items()})

    def in_background(self, turn: Turn, command: str) -> list[Move]:
        if started := re.search(r"Process running with session ID (\d+)", turn.earlier):
            return [Call("write_stdin", {"session_id": int(started[1]), "yield_time_ms": 30_000})]
        return [Call("exec_command", {"cmd": command, "login": False, "yield_time_ms": 250})]

    def test_unattended_its_tool_for_questions_is_answered_without_a_person(self) -> None:
        question = {"id": "name", "header": "Name", "question": "Which?", "options": [{"label": "free", "description": "free"}]}
        self.first(lambda turn: [Call("request_user_input", {"questions": [question]}), *sound(turn)])
        self.assert_landed(self.quick())
        self.assertIn("Decide for yourself", self.model.ended[0].results[0].text)

    def test_a_prompt_past_its_limit_is_refused_with_that_limit(self) -> None:
        self.long_stencil(46_000)
        self.assertIn("Codex takes 1048576", self.quick(code=1)["reason"])
        self.assertEqual([turn.role for turn in self.model.ended], ["implement"])


if __name__ == "__main__":
    unittest.main(verbosity=2)
