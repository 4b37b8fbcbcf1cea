"""The real Codex."""

import base64
import json
import re
import time
import unittest
from pathlib import Path

from fakes.model_moves import shell, sound
from fakes.model_protocols import Call, Say
from fakes.model_server import SUBTASK, Costly, Move, Refusal, Turn
from harness import client_cases


class Codex(client_cases.Cases):
    client, other, login = "codex", "claude", "codex login"
    overload = Refusal(503, "server_is_overloaded")
    no_credit = Refusal(429, "insufficient_quota")

    local_instructions = "AGENTS.override.md"
    own_session = ("sh", "-c", "codex exec Hello </dev/null")

    def remember(self, words: str) -> None:
        config = self.settings["codex"]
        config.write_text(config.read_text().replace("features = {", "features = { memories = true,"))
        (config.parent / "memories").mkdir()
        (config.parent / "memories/memory_summary.md").write_text(f"v1\n{words}")

    def limit(self, reset: int, name: str = "codex", **more: str) -> Refusal:
        facts = {"used-percent": "100", "window-minutes": "300", "reset-at": str(reset)}
        headers = {f"x-{name}-primary-{fact}": it for fact, it in facts.items()}
        headers |= {f"x-codex-{fact.replace('_', '-')}": it for fact, it in more.items()}
        return Refusal(429, "usage_limit_reached", headers=headers)

    def in_background(self, turn: Turn, command: str) -> list[Move]:
        if started := re.search(r"Process running with session ID (\d+)", turn.earlier):
            return [Call("write_stdin", {"session_id": int(started[1]), "yield_time_ms": 30_000})]
        return [Call("exec_command", {"cmd": command, "login": False, "yield_time_ms": 250})]

    def test_a_business_workspace_that_is_out_of_credits_waits_for_its_window_to_reset(self) -> None:
        reset = int(time.time()) + 12
        limit = self.limit(reset, rate_limit_reached_type="workspace_member_credits_depleted")
        self.first(lambda _: [limit])
        self.assert_landed(self.quick())
        self.assertEqual(self.endings(), ["limited", "done"])
        self.assertIn("out of credits", self.attempts()[0]["detail"])

    def test_a_spend_cap_is_not_waited_for(self) -> None:
        headers = {"x-codex-rate-limit-reached-type": "workspace_member_usage_limit_reached"}
        self.model.script = lambda _: [Refusal(429, "usage_limit_reached", headers=headers)]
        self.assertIn("You hit your spend cap", self.quick(code=1)["reason"])

    def test_a_limit_of_one_model_leaves_the_others_free(self) -> None:
        limit = self.limit(int(time.time()) + 5 * 24 * 3600, "codex-other", active_limit="codex_other")
        self.model.script = lambda turn: [limit] if turn.model == "small" else sound(turn)
        self.assertIn("codex:small is parked", self.quick("--model", "small", code=3)["reason"])
        self.assert_landed(self.quick("--model", "large"))

    def test_an_older_model_starts_without_the_offer_of_its_successor(self) -> None:
        self.assert_landed(self.quick("--model", "gpt-5.5"))
        self.assertEqual({turn.model for turn in self.model.asked}, {"gpt-5.5"})

    def test_a_resumed_session_may_take_its_time_to_be_compacted_before_it_starts(self) -> None:
        def long_and_wrong(turn: Turn) -> list[Move]:
            if turn.role == "judge" or turn.step["round"] > 1:
                return [shell(turn, "git rm -q tests/test_wrong.py; :"), *sound(turn)[-1:]]
            if "compact" in turn.asides.lower():
                time.sleep(20)
            return [shell(turn, "echo 1/0 >tests/test_wrong.py"), *sound(turn), Costly(Say("Done."))]

        self.model.script = long_and_wrong
        began = time.monotonic()
        self.assert_landed(self.quick())
        self.assertGreater(time.monotonic() - began, 20)
        self.assertEqual(len({turn.session for turn in self.model.ended if turn.role == "implement"}), 1)

    def test_a_login_that_another_session_has_just_renewed_is_tried_once_more(self) -> None:
        claims = {"exp": 2**32, "https://api.openai.com/auth": {"chatgpt_plan_type": "pro", "chatgpt_account_id": "a"}}
        token = f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.invented"
        tokens = {"id_token": token, "access_token": token, "refresh_token": "invented", "account_id": "a"}
        config = self.settings["codex"]
        config.with_name("auth.json").write_text(json.dumps({"tokens": tokens, "last_refresh": "2099-01-01T00:00:00Z"}))
        text = config.read_text().replace('env_key = "TOKEN"', "requires_openai_auth = true")
        config.write_text(f'chatgpt_base_url = "{self.model.url}"\n{text}')
        self.env["CODEX_REFRESH_TOKEN_URL_OVERRIDE"] = f"{self.model.url}/oauth/token"
        self.configure("shuttle", "backoff=1s", "host=headless")
        self.first(lambda _: [Refusal(401, "token_expired")])
        self.assert_landed(self.quick())
        self.assertEqual(self.endings(), ["limited", "done"])
        self.assertIn("refresh token was already used", self.attempts()[0]["detail"])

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
