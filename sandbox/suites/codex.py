"""The real Codex."""

import re
import time
import unittest
from pathlib import Path

from fakes.model_moves import shell, sound
from fakes.model_protocols import Call
from fakes.model_server import SUBTASK, Move, Refusal, Turn
from harness import client_cases


class Codex(client_cases.Cases):
    client, other, login = "codex", "claude", "codex login"
    overload = Refusal(503, "server_is_overloaded")
    no_credit = Refusal(429, "insufficient_quota")

    def limit(self, reset: int) -> Refusal:
        facts = {"used-percent": "100", "window-minutes": "300", "reset-at": str(reset)}
        return Refusal(
            429, "usage_limit_reached", headers={f"x-codex-primary-{name}": it for name, it in facts.items()}
        )

    def in_background(self, turn: Turn, command: str) -> list[Move]:
        if started := re.search(r"Process running with session ID (\d+)", turn.earlier):
            return [Call("write_stdin", {"session_id": int(started[1]), "yield_time_ms": 30_000})]
        return [Call("exec_command", {"cmd": command, "login": False, "yield_time_ms": 250})]

    def test_the_hook_tells_of_a_file_that_is_patched(self) -> None:
        self.lyx("record", "add", "Keys are hashable", "--rationale", "Zanzibar", "--link", "src/cachetools/keys.py")
        patch = "*** Begin Patch\n*** Update File: src/cachetools/keys.py\n@@\n+# More.\n*** End Patch"
        self.first(lambda turn: [shell(turn, f"apply_patch <<'END'\n{patch}\nEND"), *sound(turn)])
        self.assertIn("landed", self.quick())
        implement = self.model.ended[0]
        self.assertNotIn("Zanzibar", Path(implement.step["prompt"]).read_text())
        self.assertIn("Why: Zanzibar", implement.asides + "".join(result.text for result in implement.results))

    def is_told_to_decide_when_it_calls(self, question: Call, *flags: str) -> None:
        self.first(lambda turn: [question, *sound(turn)])
        self.assert_landed(self.quick(*flags))
        self.assertIn("Decide for yourself", self.model.ended[0].results[0].text)

    def test_unattended_its_tool_for_questions_is_answered_without_a_person(self) -> None:
        self.is_told_to_decide_when_it_calls(Call("request_user_input_async", {"questions": [{"title": "Which?"}]}))

    def test_unattended_another_models_tool_for_questions_is_answered_too(self) -> None:
        options = [{"label": "free", "description": "free"}]
        question = {"id": "name", "header": "Name", "question": "Which?", "options": options}
        self.is_told_to_decide_when_it_calls(Call("request_user_input", {"questions": [question]}), "--model", "other")

    def test_a_turn_that_ends_while_a_subagent_works_is_not_done(self) -> None:
        spawn = Call("collaboration.spawn_agent", {"task_name": "part", "message": SUBTASK, "fork_turns": "none"})

        def delegating(turn: Turn) -> list[Move]:
            if turn.role == "subagent":
                time.sleep(3)
                return [shell(turn, f"touch {self.marks}/delegated")]
            if turn.cue == "reminder":
                return [shell(turn, "sleep 8")]
            return [spawn] * (turn.role == "implement") + sound(turn)

        self.model.script = delegating
        self.assert_landed(self.quick())
        self.assertTrue((self.marks / "delegated").exists())
        self.assertEqual(self.endings(), ["done"])
        self.assert_every_token_is_counted_once()

    def test_an_agent_that_keeps_leaving_a_command_running_is_ended(self) -> None:
        def leaving(turn: Turn) -> list[Move]:
            if turn.role == "judge" or turn.step["attempt"] > 1:
                return sound(turn)
            return [Call("exec_command", {"cmd": "sleep 600", "yield_time_ms": 250})] * (turn.cue == "prompt")

        self.model.script = leaving
        self.assert_landed(self.quick())
        self.assertEqual(self.endings(), ["timeout", "done"])

    def test_a_provider_that_is_out_of_reach_is_waited_for_and_named(self) -> None:
        self.configure("shuttle", "silence=4s", "patience=1s")
        self.model.server_close()
        self.assertIn("Reconnecting", self.quick(code=3)["reason"])
        self.assertEqual(self.endings(), ["limited"])

    def test_a_plan_without_codex_or_without_the_model_stops_with_its_remedy(self) -> None:
        unavailable = "The 'x' model is not supported when using Codex with a ChatGPT account."
        cases = [(Refusal(429, "usage_not_included"), "credit"), (Refusal(400, "", unavailable), "name a model")]
        self.model.script = lambda _: [refusal]
        for refusal, remedy in cases:
            self.assertIn(remedy, self.quick(code=1)["hints"][0])

    def test_a_prompt_past_its_limit_is_refused_with_that_limit(self) -> None:
        self.long_stencil(46_000)
        self.assertIn("Codex takes 1048576", self.quick(code=1)["reason"])
        self.assertEqual([turn.role for turn in self.model.ended], ["implement"])


if __name__ == "__main__":
    unittest.main(verbosity=2)
