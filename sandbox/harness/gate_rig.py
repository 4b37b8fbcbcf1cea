"""Runs a task whose scripted agent makes one given change, and tells what became of it."""

import json
from dataclasses import dataclass
from pathlib import Path

from harness import projects
from harness.gate_samples import Shop
from harness.projects import Files
from harness.rig import AGENT, PATIENCE_SECONDS, Json, Rig

# The agent plans one card, and carries it out by copying the files of the change. As a judge it approves everything,
# and waives nothing.
AGENT_SCRIPT = """
on_plan() { overview && card 01-change "$(cat "$WORLD/card")"; }
on_implement() { cp -R "$WORLD/change/." . && xargs rm -f <"$WORLD/deleted" && report; }
on_recover() { on_implement; }
"""


@dataclass(frozen=True)
class Outcome:
    """How a task has ended."""

    reply: Json
    progress: str
    """What lyx has printed on its standard error."""
    has_landed: bool

    def __str__(self) -> str:
        findings = "\n".join(self.reply.get("findings", []))
        return f"\n{self.progress}{findings}"


class GateRig(Rig):
    verify: str | None = None
    """The test command. With none, lyx infers it."""
    task_count = 0

    def folders_to_open(self) -> list[Path]:
        return [self.home / "agents"]

    def open_shop(self, shop: Shop) -> None:
        self.shop = shop
        projects.write(self.repo, shop.files)
        self.commit_project()
        shop.install(self)

    def confine_checks(self) -> None:
        self.lyx("fabric", "adopt")
        self.lyx("config", "evidence", "--set", "confinement=required")

    def assert_lands(self, change: Files) -> str:
        """Returns the summary, which is the message of the landed commit, as one line."""
        outcome = self.run_task(change)
        self.assertTrue(outcome.has_landed, outcome)
        for file, text in change.items():
            self.assertEqual((self.repo / file).read_text(), text)
        return " ".join(self.sh("git", "log", "-1", "--format=%B").split())

    def assert_lands_as_tested(self, change: Files) -> None:
        summary = self.assert_lands(change)
        self.assertNotIn("Not checked:", summary)

    def assert_fails_the_tests(self, change: Files) -> None:
        outcome = self.run_task(change)
        self.assertFalse(outcome.has_landed, outcome)
        self.assertIn("still fails its checks", outcome.reply["error"], outcome)

    def assert_is_stopped_after_the_implementer(self, change: Files) -> None:
        outcome = self.run_task(change)
        self.assertFalse(outcome.has_landed, outcome)
        self.assertIn("implementing card 1", outcome.progress)

    def assert_needs_an_approval(self, change: Files) -> None:
        outcome = self.run_task(change)
        self.assertFalse(outcome.has_landed, outcome)
        self.assertEqual(outcome.reply["code"], "waiting", outcome)
        self.assertIn(f"`{self.verify}`", outcome.reply["error"], outcome)

    def assert_needs_a_waiver(self, file: str, change: Files, deleted: tuple[str, ...] = ()) -> None:
        outcome = self.run_task(change, deleted)
        self.assertFalse(outcome.has_landed, outcome)
        audit = json.loads((Path(outcome.reply["weft"]) / "audit.json").read_text())
        self.assertIsNotNone(audit["base_tests"], outcome)
        self.assertEqual(audit["base_tests"]["files"], [file])

    def run_task(self, change: Files, deleted: tuple[str, ...] = ()) -> Outcome:
        self.task_count += 1
        slug = f"task-{self.task_count}"
        agent = self.write_agent(slug, change, deleted)
        options = ["--verify", self.verify] if self.verify else []
        start = self.sh("git", "rev-parse", "main")
        lyx = self.start("run", "Change the shop", "--slug", slug, "--agent-cmd", f"sh {agent}", *options)
        stdout, stderr = lyx.communicate(timeout=PATIENCE_SECONDS)
        has_landed = self.sh("git", "rev-parse", "main") != start
        return Outcome(json.loads(stdout), stderr, has_landed)

    def write_agent(self, slug: str, change: Files, deleted: tuple[str, ...]) -> Path:
        folder = self.home / "agents" / slug
        edited = [file for file in change if (self.repo / file).exists()]
        created = [file for file in change if file not in edited]
        card = f"edit: {json.dumps(edited)}\ncreate: {json.dumps(created)}\ndelete: {json.dumps(deleted)}"
        projects.write(folder, {"agent.sh": AGENT.read_text(), "script.sh": AGENT_SCRIPT, "card": card})
        projects.write(folder, {"deleted": "\n".join(deleted)})
        projects.write(folder / "change", change)
        (folder / "prompts").mkdir()
        return folder / "agent.sh"
