"""Finds the commands that the manual shows, and types them into a shell."""

import os
import re
import subprocess
from urllib.request import urlopen

from harness.paths import PROJECT
from harness.rig import AGENT, ScriptedRig

PAGES = ["README.md", *(str(path.relative_to(PROJECT)) for path in (PROJECT / "docs").rglob("*.md"))]
ELSEWHERE = ("cargo ", "sandbox/run bench")
"""`.ci/run` has the first kind as they stand, and the second is a suite itself."""


def examples_of(page: str) -> list[str]:
    blocks = re.findall(r"^```sh\n(.*?)^```", (PROJECT / page).read_text(), re.DOTALL | re.MULTILINE)
    return [re.sub(r" +# .*", "", line) for block in blocks for line in block.splitlines()]


def mentions_in(page: str) -> list[str]:
    """The commands in its prose, and what else is set as code there."""
    prose = "".join((PROJECT / page).read_text().split("```")[::2])
    return [" ".join(span.replace("\\|", "|").split()) for span in prose.split("`")[1::2]]


class Reader(ScriptedRig):
    """Has what a reader would: `make test` passes, and `claude` is the stand-in of the cargo tests."""

    def setUp(self) -> None:
        super().setUp()
        (self.home / "bin").mkdir(exist_ok=True)
        (self.home / "bin/lyx").symlink_to(self.program)
        self.program_of("claude", AGENT.with_name("client.sh").read_text())
        self.program_of("edit", "true")
        self.env |= {"PATH": f"{self.home}/bin:{self.env['PATH']}", "EDITOR": "edit", "TMPDIR": str(self.home)}
        (self.home / ".claude.json").write_text(
            f'{{"projects": {{"{self.repo}": {{"hasTrustDialogAccepted": true}}}}}}'
        )
        self.add_files({"Makefile": "test deps lint:\n\ttrue\n"})

    def program_of(self, name: str, script: str) -> None:
        (self.home / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.home / "bin" / name).chmod(0o755)

    def add_files(self, files: dict[str, str]) -> None:
        for name, text in files.items():
            (self.repo / name).parent.mkdir(parents=True, exist_ok=True)
            (self.repo / name).write_text(text)
        self.commit_project()

    def shell(self, line: str, code: int = 0) -> str:
        pipe = subprocess.PIPE
        shell = subprocess.Popen(["bash", "-c", line], cwd=self.repo, env=self.env, stdout=pipe, stderr=pipe, text=True)
        return self.output_of(shell, code)

    def web_view_at(self, terminal: list[str]) -> bytes:
        """The page whose address `lyx ui` has shown."""
        address = next(it for it in self.await_screen(terminal, "http://").split() if it.startswith("http://"))
        page: bytes = urlopen(address).read()
        return page

    def serve_as_example_com(self, weft: object) -> None:
        self.sh("git", "config", "--global", f"url.{weft}.insteadOf", "git@example.com:me/app-weft.git")


class Page(Reader):
    """Types the examples of one page, in their order. A test fails if it leaves one out."""

    page = ""

    def setUp(self) -> None:
        super().setUp()
        self.left = [line for line in examples_of(self.page) if not line.startswith(ELSEWHERE)]

    def tearDown(self) -> None:
        self.assertEqual(self.left, [], f"these examples of {self.page} were not run")

    def take(self, start: str, *swaps: tuple[str, object]) -> str:
        """Types the examples before the next that begins so, and gives that one, with its placeholders filled."""
        while not self.left[0].startswith(start):
            self.shell(self.left.pop(0))
        line = self.left.pop(0)
        for placeholder, value in swaps:
            self.assertIn(placeholder, line)
            line = line.replace(placeholder, str(value))
        return line

    def type(self, start: str, *swaps: tuple[str, object], code: int = 0) -> str:
        return self.shell(self.take(start, *swaps), code)

    def type_the_rest(self) -> None:
        while self.left:
            self.shell(self.left.pop(0))

    def type_for_the_real_client(self, start: str, *swaps: tuple[str, object]) -> str:
        return self.shell(f"PATH={os.environ['CLIENTS']}:$PATH {self.take(start, *swaps)}")
