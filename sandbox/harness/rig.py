"""What every suite stands on: a throwaway HOME, a git project in it, and the built lyx."""

import json
import os
import socket
import subprocess
import tempfile
import time
import unittest
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness.paths import PROJECT

Json = dict[str, Any]
LYX = os.environ["LYX"]
IDLE_CHECK = "test -d ."
"""A verify command that takes no time. lyx runs it, as it does not run `true`."""
AGENT = PROJECT / "cmd/lyx/tests/cli/agent.sh"
PATIENCE_SECONDS = 90


def require_isolation() -> None:
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        raise RuntimeError("suites must run under sandbox/harness/isolate; use sandbox/run")


def write_users_settings(home: Path, module: str, settings: Json) -> None:
    file = home / f".config/lyx/{module}.yaml"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(f"{key}: {json.dumps(value)}\n" for key, value in settings.items()))


def processes_of(home: Path) -> dict[int, str]:
    """The ids and command lines of the live processes that were started with this HOME."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if f"HOME={home}".encode() in (folder / "environ").read_bytes().split(b"\0"):
                found[int(folder.name)] = (folder / "cmdline").read_text().replace("\0", " ")
        except OSError:
            pass  # It ended meanwhile.
    return found


def workers_of(home: Path) -> list[str]:
    """As `processes_of`, without tmux and its panes, which end by themselves a moment after their task stops."""
    return [words for words in processes_of(home).values() if "tmux" not in words and "pane " not in words]


def describe_hang(home: Path) -> str:
    """Where each thread of the suite's processes sleeps, and the last words of each check."""
    lines = []
    for folder in sorted(Path("/proc").glob("[0-9]*"), key=lambda folder: int(folder.name)):
        try:
            threads = folder.glob("task/*")
            waits = [f"{(it / 'comm').read_text().strip()}:{(it / 'wchan').read_text()}" for it in threads]
            words = (folder / "cmdline").read_text().replace("\0", " ")
            lines.append(f"{folder.name} {words[:160]} [{' '.join(waits)}]")
        except OSError:
            pass  # It ended meanwhile.
    lines += [f"{log} ends: {log.read_bytes()[-600:]!r}" for log in home.glob("*/_scratch/*/check.log")]
    return "\n".join(lines)


class Rig(unittest.TestCase):
    maxDiff = None
    project = "my project"
    program = LYX
    sandbox = os.environ["SANDBOX"]
    """The one that lyx is to find: bubblewrap or landlock."""

    def setUp(self) -> None:
        require_isolation()
        self.home = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        self.repo = self.home / self.project
        self.repo.mkdir()
        self.env = {"PATH": os.environ["PATH"], "HOME": str(self.home), "LANG": "C.UTF-8", "SHELL": "/bin/sh"}
        (self.home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
        self.open_to_programs(*self.folders_to_open())
        if self.sandbox == "landlock":
            self.break_bubblewrap()

    def folders_to_open(self) -> list[Path]:
        """Where the test's agents and hooks keep their notes. The project and its hub stay read-only."""
        return [self.home]

    def open_to_programs(self, *folders: Path) -> None:
        write_users_settings(self.home, "confinement", {"write": [str(folder) for folder in folders]})

    def break_bubblewrap(self) -> None:
        """It then fails as it does where user namespaces are forbidden."""
        program = self.home / ".broken/bwrap"
        program.parent.mkdir()
        program.write_text("#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2\nexit 1\n")
        program.chmod(0o755)
        self.env["PATH"] = f"{program.parent}:{self.env['PATH']}"

    def sh(self, *words: str | Path) -> str:
        done = subprocess.run(words, cwd=self.repo, env=self.env, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, 0, f"{words}: {done.stderr}")
        return done.stdout.rstrip("\n")

    def commit_project(self) -> None:
        self.sh("git", "init", "--quiet", "--initial-branch=main")
        self.sh("git", "add", "--all")
        self.sh("git", "commit", "--quiet", "--allow-empty", "--message", "Start")

    def start(self, *words: str) -> subprocess.Popen[str]:
        return subprocess.Popen(
            [self.program, *words], cwd=self.repo, env=self.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )

    def output_of(self, lyx: subprocess.Popen[str], code: int) -> str:
        try:
            stdout, stderr = lyx.communicate(timeout=PATIENCE_SECONDS)
        except subprocess.TimeoutExpired as hang:
            self.fail(f"lyx hangs. It said {hang.stderr!r}\n{describe_hang(self.home)}")
        self.assertEqual(lyx.returncode, code, f"{lyx.args!r}\n{stderr}{stdout}")
        return stdout

    def finish(self, lyx: subprocess.Popen[str], code: int = 0) -> Json:
        reply: Json = json.loads(self.output_of(lyx, code))
        return reply

    def lyx(self, *words: str, code: int = 0) -> Json:
        return self.finish(self.start(*words), code)

    def eventually(self, what: str, holds: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not holds():
            if time.monotonic() > deadline:
                self.fail(f"still waiting for {what}\n{describe_hang(self.home)}")
            time.sleep(0.05)

    def open_users_terminal(self, command: str, columns: int = 100, rows: int = 30) -> list[str]:
        tmux = ["tmux", "-u", "-f", "/dev/null", "-S", str(self.home / "user.tmux")]
        size = ["-x", str(columns), "-y", str(rows)]
        self.sh(*tmux, "new-session", "-d", *size, f"trap : INT; {command}; echo exit $?; sleep 600")
        self.addCleanup(self.sh, *tmux, "kill-server")
        return tmux

    def await_screen(self, tmux: list[str], text: str) -> str:
        capture = [*tmux, "capture-pane", "-p", "-J"]
        try:
            self.eventually(repr(text), lambda: text in self.sh(*capture))
        except AssertionError as error:
            self.fail(f"{error}, on this screen:\n{self.sh(*capture)}")
        return self.sh(*capture)

    def assert_no_process_is_left(self) -> None:
        self.assertEqual(workers_of(self.home), [])
        self.eventually("tmux to end", lambda: not processes_of(self.home))


class ScriptedRig(Rig):
    """An empty project, and the scripted `command` agent of the cargo tests."""

    @property
    def desk(self) -> Path:
        """The folder of the agent's script and notes."""
        return self.home

    def folders_to_open(self) -> list[Path]:
        return [self.desk]

    def setUp(self) -> None:
        super().setUp()
        self.commit_project()
        (self.desk / "prompts").mkdir(parents=True)
        (self.desk / "agent.sh").write_text(AGENT.read_text())
        self.script("")

    def run_words(self, verify: str = IDLE_CHECK, recipe: str = "quick") -> list[str]:
        return ["run", "Add", "--recipe", recipe, "--verify", verify, "--agent-cmd", f"sh {self.desk}/agent.sh"]

    def script(self, text: str) -> None:
        (self.desk / "script.sh").write_text(text)

    def await_hold(self, name: str) -> None:
        self.eventually(f"the run to reach {name}", (self.desk / f"{name}.reached").exists)

    def release(self, name: str) -> None:
        (self.desk / f"{name}.go").touch()

    def calls(self) -> list[str]:
        return (self.desk / "calls").read_text().split()
