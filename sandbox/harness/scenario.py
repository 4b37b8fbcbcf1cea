"""Runs that the crash suites break and resume, and what must hold of them afterwards."""

import json
import subprocess
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from harness.rig import AGENT, PATIENCE_SECONDS, Json
from harness.trial import Trial

# The agent answers by step id and writes whole files, so that a step which was cut off can be done again.
PRELUDE = r"""
STEP=$(basename "$(dirname "$(dirname "$LYX_STEP")")")
echo "$STEP $ATTEMPT" >>"$WORLD/started"
"""


@dataclass(frozen=True)
class Scenario:
    name: str
    flags: list[str]
    script: str
    parents_file: str
    """What the parent has gained since the task's base."""
    pushes: bool = False
    preparation: str = ""
    """A script that is run first, and is not broken. Its arguments are those of the run."""
    is_racy: bool = False
    """Whether the number of some of its crash points depends on timing."""

    def trial(self, host: str = "auto") -> "RunTrial":
        return RunTrial(self, host)


LOOM = Scenario(
    "loom",
    [],
    parents_file="2.txt",
    script=r"""
    on_judge() { case "$STEP $ATTEMPT" in 'discussion-review-1-judge 1') ;; plan-review-1-*) block thin ;; *) approve ;; esac; }
    on_discuss() { discussion; sed -i '/## Decisions/{n;s/.*/Each number has a file./}' "$(output discussion)"; }
    on_round() { card 01-one 'create: [1.txt, more.txt]'; approve review; report; }
    on_implement() { if [ "$CARD" = 1 ]; then echo more >more.txt; work; else echo BUG >2.txt; report; fi; }
    on_resolve() { echo both >2.txt; report; }
    """,
)
"""A complaint, a bounce, a recovery, a parent that has moved into a conflict, and a decision to keep."""

QUICK = Scenario(
    "quick",
    ["--recipe", "quick"],
    parents_file="other.txt",
    script=r"""
    on_implement() { rm -f old.txt; echo changed >greeting.txt; work; }
    on_judge() { echo stray >stray.txt; approve; }
    """,
)
"""A stray change, a clean merge, and a landing that edits and deletes files of the user's checkout."""

PUSHED = replace(QUICK, name="pushed", pushes=True)
"""The same in a hub with remotes, so with a claim, pushes, and a landing that is a push."""

LANES = Scenario(
    "lanes",
    ["--lanes", "2"],
    parents_file="other.txt",
    script=r"""
    on_plan() { plan; card 03-three 'create: [3.txt]'; card 04-four "$(printf 'create: [4.txt]\nafter: [1]')"; }
    sign() { grep -q "$CARD" greeting.txt || echo "$CARD" >>greeting.txt; }
    on_implement() { case $CARD in 1 | 2) sign ;; esac; work; }
    """,
    is_racy=True,
)
"""Lanes that are used again, one that starts from another's work, joins, and a collision."""

BUGFIX = Scenario(
    "bugfix",
    ["--recipe", "quick", "--kind", "bugfix"],
    parents_file="other.txt",
    preparation="lyx config evidence --set 'regression=sh {path}'",
    script=r"""
    red() { mkdir -p tests; echo 'grep -q goodbye greeting.txt' >tests/greeting.sh; }
    on_implement() { if [ "$CARD" = 1 ]; then red; else echo goodbye >greeting.txt; fi; report; }
    on_round() { echo 'goodbye, then' >greeting.txt; approve review; report; }
    """,
)
"""A regression test that must be seen to fail, and then to pass."""

REJECTED = replace(
    BUGFIX,
    name="rejected",
    preparation=f'{BUGFIX.preparation}; ! lyx "$@" --until Finalize; lyx loom reject Curt --task task',
)
"""The end of the same, once a person has sent it back."""

APPROVED = replace(
    BUGFIX,
    name="approved",
    flags=[*BUGFIX.flags, "--risk", "elevated"],
    preparation=f'{BUGFIX.preparation}; ! lyx "$@"; lyx loom approve --task task',
)
"""A landing that uses up an approval, which no kill may cost it."""


class RunTrial(Trial):
    """One task, driven by as many processes as it takes. The same command starts it and resumes it."""

    def __init__(self, scenario: Scenario, host: str) -> None:
        super().__init__(scenario.parents_file)
        self.words = [
            "run",
            "Add numbers",
            "--slug",
            "task",
            "--base",
            "main^",
            "--verify",
            "sh check.sh",
            *scenario.flags,
        ]
        self.words += ["--agent-cmd", f"sh {self.home}/agent.sh"]
        self.agents_at_once = 2 if "--lanes" in scenario.flags else 1
        self.finished: dict[str, int] = {}
        """For each attempt that a keeper had seen through at some kill, how often it had been started by then."""
        self.outcomes: dict[str, Path] = {}

        (self.home / "prompts").mkdir()
        (self.home / "agent.sh").write_text(AGENT.read_text())
        (self.home / "script.sh").write_text(PRELUDE + scenario.script)
        if host != "auto":
            self.call("lyx", "config", "shuttle", "--set", f"host={host}")
        if scenario.pushes:
            self.git("clone", "--quiet", "--bare", ".", "../app.git")
            self.git("init", "--quiet", "--bare", "../weft.git")
            self.git("remote", "add", "origin", str(self.home / "app.git"))
            self.call("lyx", "fabric", "remote", "../weft.git")
        self.call("sh", "-ec", scenario.preparation, "sh", *self.words)

    def note_the_kill(self) -> None:
        for outcome in self.hub.glob("_scratch/task/steps/*/*/outcome.json"):
            attempt = (
                f"{outcome.parent.parent.name} {json.loads(outcome.with_name('step.json').read_text())['attempt']}"
            )
            self.finished.setdefault(attempt, self.starts()[attempt])
            self.outcomes[attempt] = outcome

    def forget_lost_outcomes(self) -> None:
        """After a power cut, an attempt is finished only if its keeper's word of that has reached the disk."""
        self.finished = {name: times for name, times in self.finished.items() if self.outcomes[name].exists()}

    def starts(self) -> Counter[str]:
        log = self.home / "started"
        return Counter(log.read_text().splitlines() if log.exists() else [])

    def conclude(self, driver: subprocess.Popen[str], cuts: int) -> Json:
        stdout, stderr = driver.communicate(timeout=PATIENCE_SECONDS)
        assert driver.returncode == 0, f"the run did not land:\n{stderr}{stdout}"
        run, weft = json.loads(stdout), self.hub / "task-weft"
        assert run["landed"] == self.git("rev-parse", "main").strip(), "the landing is not the parent's tip"

        starts = self.starts()
        repeated = {attempt for attempt, times in self.finished.items() if starts[attempt] > times}
        assert not repeated, f"finished steps were repeated: {repeated}"
        assert starts.total() - len(starts) <= cuts, f"more steps were repeated than were cut off: {starts}"
        for folder in (weft, self.hub / "_board"):
            assert not (dirt := self.git("status", "--porcelain", folder=folder)), f"{folder} is not clean: {dirt}"
        dirt = self.git("status", "--porcelain", folder=self.hub / "task").replace("?? check.log\n", "")
        assert not dirt, f"the task is not clean: {dirt}"
        assert self.git("branch", "--format=%(refname:short)").split() == ["lyx/task", "main"], "a branch was left"
        self.assert_nothing_is_left()
        for ours, theirs, branch in [(self.repo, "app.git", "main"), (weft, "weft.git", "task/task")]:
            if (remote := self.home / theirs).exists():
                assert self.git("rev-parse", branch, folder=ours) == self.git("rev-parse", branch, folder=remote), (
                    f"{theirs} is behind"
                )

        def stored(name: str) -> Json:
            content: Json = json.loads((weft / name).read_text())
            return content

        rounds = {ledger.name: len(stored(f"reviews/{ledger.name}")["rounds"]) for ledger in weft.glob("reviews/*")}
        return {
            "tree": self.git("rev-parse", "main^{tree}"),
            "subjects": self.git("log", "--format=%s", "main").splitlines(),
            "route": [f"{entry['row']} {entry['outcome']}" for entry in run["history"]],
            "bounces": stored("status.json")["bounces"],
            "rounds": rounds,
            "cards": stored("webster.json")["steps"],
            "mends": stored("landing.json")["mends"],
            "steps": set(starts),
            "checkout": self.git("status", "--porcelain") + (self.repo / "notes.md").read_text(),
        }

    def assert_replays(self) -> None:
        self.call("lyx", "loom", "replay", "--task", "task")
