"""The real Claude Code, behind a scripted model, changing a real project: cachetools, from PyPI."""

import json
import os
import shlex
import sys
import unittest
from collections import Counter
from pathlib import Path

from bench import Bench, Json
from model import Call, Model, Refusal, Script, Turn

INTENT = "Let a cache say how much room it has left"
VERIFY = f"PYTHONPATH=src {shlex.quote(sys.executable)} -m unittest discover -s tests -t ."
SOURCE = "src/cachetools/__init__.py"
SECTIONS = ["Goal", "Scope", "Decisions", "Constraints", "Assumptions", "Open risks", "Acceptance criteria"]

CURRSIZE = '''        """The current size of the cache."""
        return self.__currsize
'''
REMAINING = '''
    @property
    def remaining(self):
        """How much more the cache can hold."""
        return self.maxsize - self.currsize
'''
NEW_TEST = """import unittest

from cachetools import LRUCache


class RemainingTest(unittest.TestCase):
    def test_remaining(self):
        cache = LRUCache(maxsize=3)
        cache[1] = 1
        self.assertEqual(2, cache.remaining)
"""


def write(path: str, content: str) -> Call:
    return Call("Write", {"file_path": path, "content": content})


def read(path: str) -> Call:
    return Call("Read", {"file_path": path})


def edit(path: str, old: str, new: str) -> Call:
    return Call("Edit", {"file_path": path, "old_string": old, "new_string": new})


def bash(command: str) -> Call:
    return Call("Bash", {"command": command})


def report(turn: Turn) -> Call:
    return write(turn.step["outputs"]["report"], "---\nstatus: done\n---\nAll tests pass.\n")


def sound(turn: Turn) -> list[Call | Refusal]:
    """Does each role's work properly, reading every input with the client's own tools."""
    step, source = turn.step, f"{turn.step['workdir']}/{SOURCE}"
    reading = [read(f"{path}/00-overview.md" if name == "plan" else path) for name, path in step["inputs"].items()]
    match step["role"]:
        case "discuss":
            work = [write(step["outputs"]["discussion"], "".join(f"## {name}\nSomething.\n" for name in SECTIONS))]
        case "plan":
            card = f"---\nedit: [{SOURCE}]\ncreate: [tests/test_remaining.py]\n---\n# Add Cache.remaining\n"
            work = [
                write(f"{step['outputs']['plan']}/00-overview.md", "# Add Cache.remaining\n\nIt says what is left.\n"),
                write(f"{step['outputs']['plan']}/01-remaining.md", card),
            ]
        case "implement":
            test = write(f"{step['workdir']}/tests/test_remaining.py", NEW_TEST)
            work = [read(source), edit(source, CURRSIZE, CURRSIZE + REMAINING), test, bash(VERIFY), report(turn)]
        case _:
            work = [write(step["outputs"]["verdict"], "---\nverdict: APPROVED\n---\nSound.\n")]
    return [*reading, *work]


def stumbling(turn: Turn) -> list[Call | Refusal]:
    """Forgets a section of the discussion, and breaks the project's own tests while claiming that they pass."""
    step, source = turn.step, f"{turn.step['workdir']}/{SOURCE}"
    right, wrong = "return self.__maxsize\n", "return self.__maxsize + 1\n"
    if step["role"] == "discuss" and not turn.is_complaint:
        return [write(step["outputs"]["discussion"], "## Goal\nOnly this.\n")]
    if step["role"] == "implement" and step["round"] == 1:
        return [*sound(turn)[:-1], edit(source, right, wrong), report(turn)]
    if step["role"] == "implement":
        return [read(source), edit(source, wrong, right), report(turn)]
    return sound(turn)


class ClaudeCode(Bench):
    def setUp(self) -> None:
        super().setUp()
        self.sh("tar", "--extract", "--strip-components=1", "--no-same-owner", "--file", os.environ["PROJECT_ARCHIVE"])
        self.commit_project()
        self.settings = self.home / "claude" / ".claude.json"
        self.settings.parent.mkdir()
        self.trust(self.repo)
        switches = "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC DISABLE_AUTOUPDATER DISABLE_ERROR_REPORTING DISABLE_TELEMETRY"
        self.env |= dict.fromkeys(switches.split(), "1") | {
            "PATH": f"{os.environ['CLIENTS']}:{self.env['PATH']}",
            "ANTHROPIC_AUTH_TOKEN": "invented",
            "CLAUDE_CONFIG_DIR": str(self.settings.parent),
            "CLAUDE_CODE_TMPDIR": str(self.home),
            "CLAUDE_CODE_MAX_RETRIES": "0",
        }

    def trust(self, *folders: Path) -> None:
        """What a user has answered in the client's first-run dialogs."""
        projects = {str(folder): {"hasTrustDialogAccepted": True} for folder in folders}
        self.settings.write_text(json.dumps({"hasCompletedOnboarding": True, "projects": projects}))

    def serve(self, script: Script) -> Model:
        model = self.enterContext(Model(script))
        self.env["ANTHROPIC_BASE_URL"] = model.url
        return model

    def quick(self, code: int = 0) -> Json:
        return self.lyx("run", INTENT, "--slug", "room", "--recipe", "quick", "--verify", VERIFY, code=code)

    def assert_landed(self, run: Json) -> None:
        self.assertEqual(run["landed"], self.sh("git", "rev-parse", "main"))
        self.assertEqual(self.sh("git", "rev-list", "--count", "main"), "2")
        self.assertEqual(self.sh("git", "diff", "--name-only", "main^", "main").split(), [SOURCE, "tests/test_remaining.py"])
        self.assertEqual(self.sh("git", "status", "--porcelain"), "")
        self.assertIn("Ran 217 tests", self.sh("sh", "-c", f"PYTHONDONTWRITEBYTECODE=1 {VERIFY} 2>&1"))
        self.assert_no_process_is_left()

    def assert_usage_is_recorded(self, run: Json, model: Model) -> None:
        recorded: Counter[str] = Counter()
        for step in Path(run["weft"]).glob("steps/*/step.json"):
            for attempt in json.loads(step.read_text()).get("attempts", []):
                recorded += Counter(attempt["result"]["usage"])
        self.assertEqual(recorded, model.usage)

    def test_lands_a_change_interactively_in_tmux_gated_by_the_projects_own_tests(self) -> None:
        screens = []

        def watched(turn: Turn) -> list[Call | Refusal]:
            if turn.step["role"] == "plan" and len(turn.results) == 2:
                tmux = shlex.split(self.lyx("loom", "status", "--task", turn.step["task"])["step"]["attach"])[:-1]
                screens.append(self.sh(*tmux, "display-message", "-p", "#{alternate_on} #{pane_current_command}"))
            return stumbling(turn)

        model = self.serve(watched)
        run = self.lyx("run", INTENT, "--verify", VERIFY)

        self.assert_landed(run)
        self.assertRegex(screens[0], "^1 .*claude")
        roles = [turn.step["role"] for turn in model.ended]
        self.assertEqual(roles, "discuss discuss judge plan judge implement implement judge".split())
        first, complaint, *_, broke, mended, _ = model.ended
        self.assertEqual(first.told.strip(), Path(first.step["prompt"]).read_text().strip())
        self.assertEqual((complaint.session, mended.session), (first.session, broke.session))
        self.assertEqual(len({turn.session for turn in model.ended}), 6)
        self.assertIn("`## Open risks` is missing", complaint.told)
        self.assertRegex(mended.told, r"FAIL: test_\w+ \(tests\.test_")
        self.assertEqual([result for turn in model.ended for result in turn.results if result.get("is_error")], [])
        self.assert_usage_is_recorded(run, model)

    def lands_on(self, host: str) -> None:
        self.lyx("config", "shuttle", "--set", f"host={host}")
        model = self.serve(stumbling)
        run = self.quick()
        self.assert_landed(run)
        self.assert_usage_is_recorded(run, model)

    def test_lands_on_the_keepers_own_terminal(self) -> None:
        self.lands_on("pty")

    def test_lands_headless(self) -> None:
        self.lands_on("headless")

    def test_a_question_and_forbidden_writes_are_answered_without_a_person(self) -> None:
        def forward(turn: Turn) -> list[Call | Refusal]:
            options = [{"label": name, "description": name} for name in ("remaining", "free")]
            question = {"question": "Which name?", "header": "Name", "options": options, "multiSelect": False}
            plan = turn.step["inputs"]["plan"]
            asks = [Call("AskUserQuestion", {"questions": [question]}), write(f"{self.home}/x", ""), write(f"{plan}/x", "")]
            return [*asks, *sound(turn)]

        model = self.serve(forward)
        run = self.quick()
        self.assert_landed(run)
        asked, outside, weft = (json.dumps(result) for result in model.ended[0].results[:3])
        self.assertIn("Decide for yourself", asked)
        self.assertIn("Nobody is here to grant this", outside)
        self.assertIn('"is_error": true', weft)
        self.assertEqual([note for note in run["notes"] if "weft" in note], [])

    def test_a_turn_that_ends_while_background_work_runs_is_not_done(self) -> None:
        def delegating(turn: Turn) -> list[Call | Refusal]:
            late = f"sleep 3; printf -- '---\\nverdict: APPROVED\\n---\\n' > {shlex.quote(turn.step['outputs'].get('verdict', ''))}"
            return [Call("Bash", {"command": late, "run_in_background": True})] if turn.step["role"] == "judge" else sound(turn)

        model = self.serve(delegating)
        self.assert_landed(self.quick())
        self.assertEqual([turn.told for turn in model.ended if turn.is_complaint], [])

    def test_an_untrusted_folder_shows_its_dialog_and_spends_nothing(self) -> None:
        self.trust()
        model = self.serve(sound)
        stopped = self.quick(code=1)
        self.assertEqual(stopped["state"], "failed")
        self.assertIn("trust", stopped["reason"].lower())
        self.assertNotIn('"hasTrustDialogAccepted": true', json.dumps(json.loads(self.settings.read_text())))
        self.assert_no_process_is_left()

        self.trust(self.repo)
        self.assert_landed(self.quick())
        self.assertEqual(model.ended[0].step["attempt"], 1)

    def test_a_limit_waits_and_a_lapsed_login_fails_and_neither_spends_an_attempt(self) -> None:
        model = self.serve(lambda _: [Refusal(429, "rate_limit_error")])
        self.assertIn("usage limit", self.quick(code=3)["reason"])
        model.script = lambda _: [Refusal(401, "authentication_error")]
        self.assertIn("log in", self.quick(code=1)["hints"][0])
        model.script = sound
        self.assert_landed(self.quick())
        self.assertEqual(model.ended[0].step["attempt"], 1)

    def test_a_resumed_run_adopts_the_live_session(self) -> None:
        reached, go = self.home / "reached", self.home / "go"
        hold = bash(f"touch {reached}; until [ -e {go} ]; do sleep 0.1; done")
        model = self.serve(lambda turn: [hold, *sound(turn)])
        driver = self.start("run", INTENT, "--slug", "room", "--recipe", "quick", "--verify", VERIFY)
        self.eventually("the agent to be at work", reached.exists)
        driver.kill()
        driver.communicate()

        resumed = self.start("run", "--task", "room")
        self.eventually("the new driver", lambda: self.lyx("loom", "status", "--task", "room")["state"] == "running")
        go.touch()
        self.assert_landed(self.finish(resumed))
        self.assertEqual([turn.step["role"] for turn in model.ended], ["implement", "judge"])

    def test_a_stencil_of_one_megabyte_arrives_whole(self) -> None:
        model = self.serve(sound)
        board = Path(self.lyx("fabric", "adopt")["board"])
        stencil = "".join(f"Rule {number}: be careful.\n" for number in range(43_000))
        self.assertGreater(len(stencil), 1_000_000)
        (board / "stencils/judge.md").write_text(stencil)
        self.assert_landed(self.quick())
        self.assertTrue(stencil in model.ended[1].told)


if __name__ == "__main__":
    unittest.main(verbosity=2)
