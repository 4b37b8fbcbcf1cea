"""A live session of a client that does nothing: its hooks, and what lyx uses while it waits."""

import itertools
import json
import os
import shlex
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.reads import against_git_status
from benchmarks.results_table import Samples
from benchmarks.timed_project import Site, Timed
from harness.rig import Json, processes_of

STAND_IN = '#!/bin/sh\n[ "$1" = --version ] || { : >"$HOME/started"; exec sleep 3600; }\n'
SETTLING_SECONDS, WATCHED_SECONDS = 2, 20


class Session:
    """Starts a run whose Claude Code only sleeps, and calls the hooks and writes the log in its place."""

    def __init__(self, site: Site) -> None:
        self.site, self.log, self.numbers = site, site.home / "session.jsonl", itertools.count()
        client = site.home / "stand-in"
        client.write_text(STAND_IN)
        client.chmod(0o755)
        site.adopt("tmux")
        site.lyx("config", "shuttle", "--set", f"claude={client}")
        site.lyx("run", "Wait", "--slug", "wait", "--recipe", "quick", "--verify", "true", "--detach")
        site.eventually("the client to start", (site.home / "started").exists)
        [settings] = site.home.glob("*/_scratch/wait/steps/*/*/claude-settings.json")
        self.hooks = json.loads(settings.read_text())["hooks"]
        self.log.touch()
        self.tell("SessionStart")
        self.assert_live()

    def tell(self, event: str, **fields: object) -> Timed:
        common = {"hook_event_name": event, "session_id": "quiet", "transcript_path": str(self.log)}
        words = shlex.split(self.hooks[event][0]["hooks"][0]["command"])
        return self.site.timed(*words, stdin=json.dumps(common | fields))

    def assert_live(self) -> None:
        """Only a keeper that follows the session refuses a question."""
        answer = self.tell("PreToolUse", tool_name="AskUserQuestion", tool_input={}, tool_use_id="question")
        self.site.assertIn('"deny"', answer.stdout)

    def end(self) -> None:
        """A killed keeper would leave its socket behind."""
        self.assert_live()
        self.site.lyx("reed", "stop", "--task", "wait")
        self.site.eventually("the run to pause", lambda: not processes_of(self.site.home))

    def append(self, message: Json) -> None:
        with self.log.open("a") as log:
            print(json.dumps({"message": message}), file=log)

    def call_tool(self) -> float:
        """As in a real session, the keeper has a response to read and to meter before it lets the call go ahead."""
        name, arguments = f"call-{next(self.numbers)}", {"command": "ls"}
        call = {"type": "tool_use", "id": name, "name": "Bash", "input": arguments}
        self.append({"id": name, "model": "sonnet", "usage": {"input_tokens": 100}, "content": [call]})
        answer = self.tell("PreToolUse", tool_name="Bash", tool_input=arguments, tool_use_id=name)
        self.site.assertEqual(answer.stdout, "")
        self.append({"content": [{"type": "tool_result", "tool_use_id": name}]})
        return answer.seconds

    def helper(self, name: str) -> int:
        helpers = processes_of(self.site.home).items()
        found = [pid for pid, words in helpers if words.split()[1:3] == ["internal", name]]
        self.site.assertEqual(len(found), 1, f"there must be one {name} among {helpers}")
        return found[0]


def hook(rounds: int) -> list[Samples]:
    with Site() as site:
        session = Session(site)
        samples = against_git_status(session.call_tool, rounds)
        session.end()
        return [samples]


@dataclass(frozen=True)
class Load:
    rss: int
    pss: int
    cores: float

    def __str__(self) -> str:
        return f"RSS {self.rss / 1e6:.1f} MB, PSS {self.pss / 1e6:.1f} MB, {self.cores:.3%} of a core"


def cpu_seconds(pid: int) -> float:
    """With the children that it has waited for, so that polling through git would show."""
    own = sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat"))
    assert own, "this kernel keeps no schedstat"
    childrens_ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]
    return own / 1e9 + sum(map(int, childrens_ticks)) / os.sysconf("SC_CLK_TCK")


def memory(pid: int, kind: str) -> int:
    words = Path(f"/proc/{pid}/smaps_rollup").read_text().split()
    return int(words[words.index(f"{kind}:") + 1]) * 1024


def watch(pids: list[int]) -> list[Load]:
    began, before = time.monotonic(), [cpu_seconds(pid) for pid in pids]
    time.sleep(WATCHED_SECONDS)
    seconds = time.monotonic() - began
    return [
        Load(memory(pid, "Rss"), memory(pid, "Pss"), (cpu_seconds(pid) - used) / seconds)
        for pid, used in zip(pids, before)
    ]


def waiting(_rounds: int) -> list[Samples]:
    """One long look: a median of short ones would hide work that comes every few seconds."""
    with Site() as site:
        session = Session(site)
        time.sleep(SETTLING_SECONDS)
        driver, keeper, pane = watch([session.helper(name) for name in ("driver", "keeper", "status-pane")])
        session.end()
    note = f"driver: {driver}\n  keeper: {keeper}\n  status pane, not counted: {pane}"
    return [
        Samples([driver.rss + keeper.rss], note=f"that is RSS; PSS is {(driver.pss + keeper.pss) / 1e6:.1f} MB"),
        Samples([driver.cores + keeper.cores], note=note),
    ]
