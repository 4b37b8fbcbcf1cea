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

Json = dict[str, Any]
LYX = os.environ["LYX"]
PATIENCE_SECONDS = 90


class Bench(unittest.TestCase):
    maxDiff = None

    def setUp(self) -> None:
        interfaces = [name for _, name in socket.if_nameindex()]
        self.assertEqual(interfaces, ["lo"], "suites must run under sandbox/isolate; use sandbox/run")
        self.home = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        self.repo = self.home / "my project"
        self.repo.mkdir()
        self.env = {"PATH": os.environ["PATH"], "HOME": str(self.home), "LANG": "C.UTF-8", "SHELL": "/bin/sh"}
        (self.home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")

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
            [LYX, *words], cwd=self.repo, env=self.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )

    def finish(self, lyx: subprocess.Popen[str], code: int = 0) -> Json:
        stdout, stderr = lyx.communicate(timeout=PATIENCE_SECONDS)
        self.assertEqual(lyx.returncode, code, stderr + stdout)
        reply: Json = json.loads(stdout)
        return reply

    def lyx(self, *words: str, code: int = 0) -> Json:
        return self.finish(self.start(*words), code)

    def eventually(self, what: str, holds: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not holds():
            self.assertLess(time.monotonic(), deadline, f"still waiting for {what}")
            time.sleep(0.05)

    def processes(self) -> list[str]:
        """The command lines of the live processes that were started from this bench."""
        found = []
        for folder in Path("/proc").glob("[0-9]*"):
            try:
                if f"HOME={self.home}".encode() in (folder / "environ").read_bytes().split(b"\0"):
                    found.append((folder / "cmdline").read_text().replace("\0", " "))
            except OSError:
                pass  # It ended meanwhile.
        return found

    def assert_no_process_is_left(self) -> None:
        # A tmux server ends by itself, a moment after its last pane.
        self.assertEqual([words for words in self.processes() if "tmux" not in words and " pane " not in words], [])
        self.eventually("tmux to end", lambda: not self.processes())
