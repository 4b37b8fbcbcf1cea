"""Runs that the crash suites break and resume, and what must hold of them afterwards."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from bench import AGENT, LYX, PATIENCE_SECONDS, Json, processes_of, workers_of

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


LOOM = Scenario(
    "loom",
    [],
    parents_file="2.txt",
    script=r"""
    on_judge() { case "$STEP $ATTEMPT" in 'discussion-review-1-judge 1') ;; plan-review-1-*) block thin ;; *) approve ;; esac; }
    on_round() { card 01-one 'create: [1.txt, more.txt]'; approve review; report; }
    on_implement() { if [ "$CARD" = 1 ]; then echo more >more.txt; work; else echo BUG >2.txt; report; fi; }
    on_resolve() { echo both >2.txt; report; }
    """,
)
"""A complaint, a bounce, a recovery, and a parent that has moved into a conflict."""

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


@dataclass(frozen=True)
class Result:
    """All that a broken run must have in common with an unbroken one."""

    tree: str
    subjects: list[str]
    route: list[str]
    budgets: Json
    steps: set[str]
    checkout: str


class Trial:
    """One project, and one task in it, driven by as many processes as it takes."""

    def __init__(self, scenario: Scenario, host: str) -> None:
        self.home = Path(tempfile.mkdtemp(prefix="lyx-trial-")).resolve()
        self.repo, self.hub = self.home / "project", self.home / "project-hub"
        self.env = {"PATH": os.environ["PATH"], "HOME": str(self.home), "LANG": "C.UTF-8"}
        self.words = ["run", "Add numbers", "--slug", "task", "--base", "main^", "--verify", "sh check.sh", *scenario.flags]
        self.words += ["--agent-cmd", f"sh {self.home}/agent.sh"]
        self.finished: dict[str, int] = {}
        """For each attempt that a keeper had seen through at some kill, how often it had been started by then."""

        (self.home / "prompts").mkdir()
        (self.home / "agent.sh").write_text(AGENT.read_text())
        (self.home / "script.sh").write_text(PRELUDE + scenario.script)
        (self.home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
        self.repo.mkdir()
        self.git("init", "--quiet", "--initial-branch=main")
        check = "touch check.log; ! grep BUG *.txt"
        self.commit({"check.sh": check, "greeting.txt": "hello", "old.txt": "old", "notes.md": "committed"})
        self.commit({scenario.parents_file: "theirs"})
        (self.repo / "notes.md").write_text("the user's edit")
        if host != "auto":
            subprocess.run([LYX, "config", "shuttle", "--set", f"host={host}"], cwd=self.repo, env=self.env, capture_output=True, check=True)

    def __enter__(self) -> "Trial":
        return self

    def __exit__(self, *_: object) -> None:
        self.kill_everything()
        shutil.rmtree(self.home)

    def git(self, *words: str, folder: Path | None = None) -> str:
        return subprocess.run(["git", *words], cwd=folder or self.repo, env=self.env, capture_output=True, text=True, check=True).stdout

    def commit(self, files: dict[str, str]) -> None:
        for name, content in files.items():
            (self.repo / name).write_text(content + "\n")
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message", f"Write {', '.join(files)}")

    def start(self, **variables: str) -> subprocess.Popen[str]:
        """The same command starts the task and resumes it."""
        pipe = subprocess.PIPE
        return subprocess.Popen([LYX, *self.words], cwd=self.repo, env=self.env | variables, stdout=pipe, stderr=pipe, text=True)

    def kill_everything(self) -> None:
        """As a power cut does: all are frozen first, so that none gets to see another die."""
        frozen: set[int] = set()
        while awake := set(processes_of(self.home)) - frozen:
            frozen |= awake
            send(awake, signal.SIGSTOP)
        while alive := processes_of(self.home):
            send(set(alive), signal.SIGKILL)

    def note_finished_attempts(self) -> None:
        """Call after a kill."""
        for outcome in self.hub.glob("_scratch/task/steps/*/*/outcome.json"):
            attempt = f"{outcome.parent.parent.name} {json.loads(outcome.with_name('step.json').read_text())['attempt']}"
            self.finished.setdefault(attempt, self.starts()[attempt])

    def starts(self) -> Counter[str]:
        log = self.home / "started"
        return Counter(log.read_text().splitlines() if log.exists() else [])

    def conclude(self, driver: subprocess.Popen[str], cuts: int) -> Result:
        """Waits for the landing, and checks what needs no comparison. `cuts` kills took the agent with them."""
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
        assert self.git("status", "--porcelain", folder=self.hub / "task") == "?? check.log\n", "the task is not clean"
        assert self.git("branch", "--format=%(refname:short)").split() == ["lyx/task", "main"], "a branch was left"
        locks = [*(self.repo / ".git").rglob("*.lock"), *(self.hub / "_weft.git").rglob("*.lock")]
        assert not (stale := [lock for lock in locks if lock.parent.name != "lyx" or lock.name != "hub.lock"]), f"locks were left: {stale}"
        assert not (left := workers_of(self.home)), f"processes were left: {left}"

        def stored(name: str) -> Json:
            content: Json = json.loads((weft / name).read_text())
            return content

        rounds = {ledger.name: len(stored(f"reviews/{ledger.name}")["rounds"]) for ledger in weft.glob("reviews/*")}
        return Result(
            tree=self.git("rev-parse", "main^{tree}"),
            subjects=self.git("log", "--format=%s", "main").splitlines(),
            route=[f"{entry['row']} {entry['outcome']}" for entry in run["history"]],
            budgets={
                "bounces": stored("status.json")["bounces"],
                "rounds": rounds,
                "cards": stored("webster.json")["steps"],
                "mends": stored("landing.json")["mends"],
            },
            steps=set(starts),
            checkout=self.git("status", "--porcelain") + (self.repo / "notes.md").read_text(),
        )

    def assert_replays(self) -> None:
        replay = subprocess.run([LYX, "loom", "replay", "--task", "task"], cwd=self.repo, env=self.env, capture_output=True, text=True, check=False)
        assert replay.returncode == 0, f"the replay is not identical: {replay.stdout}"


def send(pids: set[int], number: signal.Signals) -> None:
    for pid in pids:
        try:
            os.kill(pid, number)
        except ProcessLookupError:
            pass
