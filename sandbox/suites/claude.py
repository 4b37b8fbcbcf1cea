"""The real Claude Code."""

import json
import re
import shutil
import time
import unittest
from dataclasses import replace
from pathlib import Path

from fakes.model_moves import INTENT, SOURCE, VERIFY, read, report, shell, sound, write
from fakes.model_protocols import Call, Result, Say
from fakes.model_server import Costly, Move, Refusal, Turn
from harness import client_cases
from harness.paths import PROJECT
from harness.rig import LYX

OPTIONS = [{"label": name, "description": name} for name in ("remaining", "free")]
QUESTION = Call(
    "AskUserQuestion",
    {"questions": [{"question": "Which name?", "header": "Name", "options": OPTIONS, "multiSelect": False}]},
)


class ClaudeCode(client_cases.Cases):
    client, other, login = "claude", "codex", "claude /login"
    overload = Refusal(529, "overloaded_error")
    no_credit = Refusal(400, "invalid_request_error", "Your credit balance is too low to access the Anthropic API.")

    local_instructions = "CLAUDE.local.md"
    own_session = ("claude", "--print", "Hello")

    def remember(self, words: str) -> None:
        folder = self.home / "claude/projects" / re.sub("[^A-Za-z0-9]", "-", str(self.repo)) / "memory"
        folder.mkdir(parents=True)
        (folder / "MEMORY.md").write_text(words)

    def subscribe(self) -> None:
        """Only with a subscription's kind of token does it heed the headers of a limit."""
        self.env.pop("ANTHROPIC_AUTH_TOKEN", None)
        self.env["CLAUDE_CODE_OAUTH_TOKEN"] = "invented"

    def limit(self, reset: int, window: str = "five_hour") -> Refusal:
        self.subscribe()
        facts = {"status": "rejected", "reset": str(reset), "representative-claim": window}
        return Refusal(
            429, "rate_limit_error", headers={f"anthropic-ratelimit-unified-{name}": it for name, it in facts.items()}
        )

    def in_background(self, turn: Turn, command: str) -> list[Move]:
        return [Call("Bash", {"command": command, "run_in_background": True})]

    def test_with_opus_at_its_weekly_limit_sonnet_implements_and_planners_use_their_fallback_or_wait(self) -> None:
        limit = self.limit(int(time.time()) + 5 * 24 * 3600, "seven_day_opus")
        self.model.script = lambda turn: [limit] if "opus" in turn.model else sound(turn)
        self.configure("shuttle", "model=sonnet")
        self.lyx("board", "add", "Plan something", "--slug", "waits", "--model", "plan=opus")
        self.lyx("board", "add", INTENT, "--slug", "room", "--model", "plan=opus, haiku")
        tasks = self.lyx("board", "run", "--verify", VERIFY, code=3)["tasks"]
        self.assertEqual({it["slug"]: it["status"] for it in tasks}, {"waits": "waiting", "room": "done"})
        self.assertIn("You've hit your Opus limit", str(tasks))
        models = {turn.role: turn.model.split("-")[1] for turn in self.model.ended}
        self.assertEqual((models["plan"], models["implement"]), ("haiku", "sonnet"))
        self.assertEqual(sum("opus" in turn.model for turn in self.model.asked), 1)

    def test_a_model_that_needs_credits_is_not_waited_for(self) -> None:
        self.subscribe()
        long_context = Refusal(429, "rate_limit_error", "Usage credits are required for long context requests.")
        credits = Refusal(429, "rate_limit_error", details={"error_code": "credits_required"})
        self.model.script = lambda turn: sound(turn) if "haiku" in turn.model else [refusal]
        for model, refusal in [("sonnet[1m]", long_context), ("fable", credits)]:
            stopped = self.quick("--model", model, code=1)
            self.assertIn("sage credits", stopped["reason"])
            self.assertIn("add credit", stopped["hints"][0])
        self.assert_landed(self.quick("--model", "fable, haiku"))

    def test_a_spend_limit_of_the_consoles_holds_until_the_day_that_it_names_and_spends_no_attempt(self) -> None:
        words = "You have reached your specified API usage limits. You will regain access on 2099-02-01 at 00:00 UTC."
        self.model.script = lambda _: [Refusal(400, "invalid_request_error", words)]
        self.assertIn("claude is parked until 2099-02-01T00:00:00Z", self.quick(code=3)["reason"])
        self.assertEqual(self.endings(), ["limited"])

    def test_a_compaction_is_counted(self) -> None:
        def growing(turn: Turn) -> list[Move]:
            return [shell(turn, "echo"), Costly(shell(turn, "true"))] * (len(self.model.asked) <= 2)

        self.configure("shuttle", "attempts=1")
        self.configure("webster", "recoveries=0")
        self.model.script = growing
        self.quick(code=3)
        self.assertGreater(self.lyx("cost")["usage"]["cache_read_input_tokens"], 990_000)

    def test_a_turn_that_fails_without_a_hook_is_noticed_within_a_minute(self) -> None:
        def refusing_to_summarise(turn: Turn) -> list[Move]:
            return [shell(turn, "echo"), Costly(shell(turn, "true")), shell(turn, "true")]

        self.configure("shuttle", "attempts=1")
        self.configure("webster", "recoveries=0")
        self.model.script = refusing_to_summarise
        self.quick(code=3)
        self.assertIn("compaction failed", self.attempts()[0]["detail"])
        self.assertLess(self.attempts()[0]["seconds"], 60)

    def test_it_cannot_move_to_another_worktree_or_look_for_other_sessions(self) -> None:
        load = Call("ToolSearch", {"query": "select:EnterWorktree", "max_results": 1})
        subagent = Call("Agent", {"description": "Part", "prompt": "Do it", "isolation": "worktree"})
        self.first(lambda turn: [load, Call("EnterWorktree", {}), subagent, Call("ListAgents", {}), *sound(turn)])
        self.assert_landed(self.quick())
        self.assertEqual(["This step works alone" in it.text for it in self.model.ended[0].results[1:4]], [True] * 3)
        self.assertFalse((self.repo / ".claude").exists())

    def test_the_users_variables_undo_neither_the_effort_nor_the_hooks_nor_the_count_of_tokens(self) -> None:
        theirs = {"CLAUDE_CODE_EFFORT_LEVEL": "high", "CLAUDE_CODE_SKIP_PROMPT_HISTORY": "1"}
        theirs["CLAUDE_CODE_RETRY_WATCHDOG"] = "1"
        self.env |= theirs | {"CLAUDE_CODE_SAFE_MODE": "1"}
        self.settings["claude"].with_name("settings.json").write_text(json.dumps({"env": theirs}))
        self.configure("shuttle", "backoff=1s")
        self.first(lambda _: [self.overload])
        self.assert_landed(self.quick("--model", "our-model@low"))
        self.assertEqual((self.endings(), {turn.effort for turn in self.model.ended}), (["limited", "done"], {"low"}))
        self.assert_every_token_is_counted_once()

    def test_the_hook_tells_of_a_file_that_no_card_named_and_can_block_on_drift(self) -> None:
        self.lyx(
            "record",
            "add",
            "Sizes are never negative",
            "--rationale",
            "Zanzibar",
            "--link",
            f"{SOURCE}::Cache.currsize",
        )
        self.lyx("record", "add", "Keys are hashable", "--link", "src/cachetools/keys.py::hashkey")
        self.sh("sed", "-i", "s/_HashedTuple(args)/_HashedTuple(args or ())/", "src/cachetools/keys.py")
        self.sh("git", "commit", "--quiet", "--all", "--message", "Drift")
        self.configure("records", "block=true")
        keys = self.repo.parent / "my project-hub/room/src/cachetools/keys.py"
        self.first(lambda turn: [read(turn, str(keys)), write(turn, str(keys), ""), *sound(turn)])
        self.assertIn("landed", self.quick())

        implement = self.model.ended[0]
        self.assertNotIn("Zanzibar", Path(implement.step["prompt"]).read_text())
        self.assertIn("Why: Zanzibar", implement.asides + "".join(result.text for result in implement.results))
        self.assertRegex(implement.results[1].text, "may not be edited(.|\n)*keys.py::hashkey has changed")
        self.assertIn("def hashkey", (self.repo / "src/cachetools/keys.py").read_text())

    def test_the_users_own_session_gets_the_hooks_context_and_leaves_a_draft(self) -> None:
        self.lyx("record", "add", "Sizes are never negative", "--link", f"{SOURCE}::Cache.currsize")
        hook = [{"hooks": [{"type": "command", "command": f"{LYX} record hook"}]}]
        settings = json.dumps({"hooks": {"PreToolUse": hook, "UserPromptSubmit": hook}})
        moves: list[Move] = [
            Call("Read", {"file_path": f"{self.repo}/{SOURCE}"}),
            Call("Edit", {"file_path": f"{self.repo}/{SOURCE}", "old_string": "__version__", "new_string": "VERSION"}),
            Say("That is all."),
        ]
        heard_last: list[str | Result] = []

        def edit_once(heard: list[str | Result]) -> Move:
            heard_last[:] = heard
            return moves[min(2, sum(isinstance(it, Result) for it in heard))]

        self.model.chat = edit_once
        self.sh(
            "claude", "--settings", settings, "--permission-mode=acceptEdits", "--print", "Caches must never block."
        )
        self.assertIn("Sizes are never negative", str(heard_last))
        self.assertEqual([it["title"] for it in self.lyx("record", "triage")["drafts"]], ["Caches must never block."])

    def put_contract(self) -> None:
        """With a runner of its own, whose one test passes."""
        contract = f"name: size\nsignature: (cache) -> Zanzibar\ntests: [{SOURCE}]\nimpl: {SOURCE}::Cache.currsize"
        (self.home / "size.yaml").write_text(contract)
        self.lyx("contract", "put", str(self.home / "size.yaml"))
        runner = {"files": "*.py", "command": "echo '<testcase name=\"a\"/>' >{report}", "toolchain": "true"}
        Path(self.lyx("config", "runners")["modules"]["runners"]["path"]).write_text(json.dumps({"fixed": runner}))

    def test_the_users_own_session_lists_and_calls_the_tools_of_lyx_mcp(self) -> None:
        moves: list[Move] = [
            Call("mcp__lyx__get_contract", {"name": "size"}),
            Call("mcp__lyx__get_contract", {"name": "sise"}),
            Call("mcp__lyx__verify", {"names": ["size"]}),
            Call("mcp__lyx__add_task", {"text": "Mend the roof"}),
            Say("That is all."),
        ]
        results: list[Result] = []

        def call_each(heard: list[str | Result]) -> Move:
            results[:] = [it for it in heard if isinstance(it, Result)]
            return moves[len(results)]

        self.put_contract()
        self.model.chat = call_each
        self.sh("claude", "mcp", "add", "lyx", "--", LYX, "mcp")
        self.assertIn("Connected", self.sh("claude", "mcp", "list"))
        flags = ["--allowedTools=mcp__lyx", "--output-format=stream-json", "--verbose"]
        said = self.sh("claude", *flags, "--print", "Look at size.")
        start = next(event for event in map(json.loads, said.splitlines()) if event.get("subtype") == "init")
        self.assertEqual(len([tool for tool in start["tools"] if tool.startswith("mcp__lyx__")]), 10)
        for result, words in zip(results, ["Zanzibar", "unknown_contract", r"\"pass\"", "mend-the-roof"], strict=True):
            self.assertIn(words, result.text)
        self.assertEqual([it["title"] for it in self.lyx("board", "list")["tasks"]], ["Mend the roof"])

    def test_in_a_step_it_can_verify_unasked_and_has_no_tool_that_writes(self) -> None:
        self.put_contract()
        calls = [Call("mcp__lyx__verify", {}), Call("mcp__lyx__add_task", {"text": "More"})]
        self.first(lambda turn: [*calls, *sound(turn)])
        self.assertIn("landed", self.quick())
        verified, refused = self.model.ended[0].results[:2]
        self.assertEqual(json.loads(json.loads(verified.text)[0]["text"])["results"][0]["status"], "pass")
        self.assertIn("No such tool", refused.text)

    def test_it_installs_the_plugin_from_the_marketplace_and_runs_a_skills_command_unasked(self) -> None:
        def follow_the_skill(heard: list[str | Result]) -> Move:
            skill = "".join(it for it in heard if isinstance(it, str))
            example = re.search(r"lyx board add .*?\n +END_OF_TASK", skill, re.DOTALL)
            asked = re.search(r"Put this on lyx's board: (.*)", skill)
            if not example or not asked or any(isinstance(it, Result) for it in heard):
                return Say("That is all.")
            return Call("Bash", {"command": re.sub(r"\n +", "\n", example[0]).replace("Title", asked[1])})

        self.env["PATH"] = f"{Path(LYX).parent}:{self.env['PATH']}"
        source = self.home / "loomyard"
        for folder in (".claude-plugin", "plugins"):
            shutil.copytree(PROJECT / folder, source / folder)
        for manifest in (source, source / "plugins/ly"):
            self.sh("claude", "plugin", "validate", manifest)
        self.sh("claude", "plugin", "marketplace", "add", source)
        self.sh("claude", "plugin", "install", "ly@loomyard")

        self.model.chat = follow_the_skill
        flags = ["--permission-mode=default", "--output-format=stream-json", "--verbose"]
        said = self.sh("claude", *flags, "--print", "/ly:add Mend $(the) roof")
        start = next(event for event in map(json.loads, said.splitlines()) if event.get("subtype") == "init")
        self.assertLessEqual({"ly:add", "ly:start", "ly:report"}, set(start["slash_commands"]))
        self.assertEqual([it["title"] for it in self.lyx("board", "list")["tasks"]], ["Mend $(the) roof"], said)

    def test_implementers_fork_from_a_session_that_has_read_the_plan_and_recovery_starts_cold(self) -> None:
        def failing_once(turn: Turn) -> list[Move]:
            if turn.role == "recover":
                return sound(replace(turn, step=turn.step | {"role": "implement"}))
            if turn.role == "implement" and turn.step["cards"] == [2]:
                return [write(turn, turn.step["outputs"]["report"], "---\nstatus: stuck\n---\nNo.\n")]
            return (
                [*sound(turn)[:-1], Call("Bash", {"command": 'cat "$LYX_STEP"'}), report(turn)]
                if turn.role == "implement"
                else sound(turn)
            )

        self.model.script = failing_once
        self.assert_landed(self.lyx("run", INTENT, "--verify", VERIFY))
        master, first, second, recovery = self.model.ended[4:8]
        self.assertEqual(
            [turn.role for turn in (master, first, second, recovery)], ["master", "implement", "implement", "recover"]
        )
        self.assertEqual(len({turn.session for turn in (master, first, second, recovery)}), 4)
        self.assertEqual(
            ["It says what is left." in turn.earlier for turn in (first, second, recovery)], [True, True, False]
        )
        self.assertNotIn("01-remaining:", second.earlier)
        self.assertEqual(json.loads(json.loads(first.results[-2].text)), first.step)
        self.assert_every_token_is_counted_once()

    def test_unattended_a_dialog_and_forbidden_writes_are_answered_without_a_person(self) -> None:
        self.first(
            lambda turn: [
                QUESTION,
                write(turn, f"{self.home}/x", ""),
                write(turn, f"{turn.step['inputs']['plan']}/x", ""),
                *sound(turn),
            ]
        )
        run = self.quick()
        self.assert_landed(run)
        asked, outside, weft = self.model.ended[0].results[:3]
        self.assertIn("Decide for yourself", asked.text)
        self.assertIn("Nobody is here to grant this", outside.text)
        self.assertTrue(weft.is_error)
        self.assertEqual([note for note in run["notes"] if "weft" in note], [])

    def test_a_dialog_waits_for_its_answer(self) -> None:
        self.first(lambda _: [QUESTION])
        driver = self.start(*client_cases.QUICK, "--interactive")
        self.assertEqual(self.await_question(), "Which name? (remaining / free)")
        self.eventually("the dialog", lambda: "2. free" in self.lyx("reed", "capture")["screen"])
        self.lyx("loom", "answer", "remaining")
        self.assert_landed(self.finish(driver))
        self.assertIn("The user answers: remaining", self.model.ended[0].told)

    def test_a_permission_is_granted_by_a_yes_and_one_that_is_declined_in_the_pane_becomes_a_question(self) -> None:
        def outside(turn: Turn) -> list[Move]:
            if turn.role == "judge" or "Go on" in turn.told:
                return sound(turn)
            return [write(turn, f"{self.marks}/{name}", "") for name in ("granted", "declined")]

        self.configure("shuttle", "host=tmux")
        self.model.script = outside
        driver = self.start(*client_cases.QUICK, "--interactive")
        self.assertIn("/granted", self.await_question())
        self.lyx("loom", "answer", "Yes.")
        self.eventually("the next question", lambda: "/declined" in self.await_question())
        self.eventually("its dialog", lambda: "create declined" in self.lyx("reed", "capture")["screen"])
        self.sh("tmux", "-S", self.lyx("reed", "list")["agents"][0]["tmux"], "send-keys", "Escape")
        self.eventually("the question that follows", lambda: "instead" in self.await_question())
        self.lyx("loom", "answer", "Go on")
        self.assert_landed(self.finish(driver))
        self.assertEqual([(self.marks / name).exists() for name in ("granted", "declined")], [True, False])

    def test_the_run_names_a_key_that_it_has_inherited(self) -> None:
        _, said = self.start(*client_cases.QUICK).communicate()
        self.assertRegex(said, r"(?s)Claude Code is given ANTHROPIC_AUTH_TOKEN from the environment.*implementing")
        self.assertNotIn("invented", said)

    def test_the_shipped_prices_are_the_clients_own(self) -> None:
        self.model.script = lambda turn: [write(turn, turn.step["outputs"]["notes"], "")]
        older = [f"claude-{name}" for name in ["opus-4-5", "opus-4-6", "sonnet-4-5", "sonnet-4-6", "haiku-4-5"]]
        for model in ["fable", "opus", "sonnet", "haiku", *older]:
            self.model.asked = []
            self.model.caches_for_an_hour = model not in older
            ours = self.lyx(
                "shuttle", "run", "Note", "--model", model, "--host", "headless", "--output", "notes=../notes"
            )
            log = next(self.home.glob(f"claude/projects/*/{self.model.asked[0].session}.jsonl"))
            theirs = [line for line in map(json.loads, log.read_text().splitlines()) if line["type"] == "cost-state"]
            self.assertAlmostEqual(ours["cost"], theirs[-1]["totalCostUSD"], places=5, msg=model)


if __name__ == "__main__":
    unittest.main(verbosity=2)
