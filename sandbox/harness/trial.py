"""A project in which a command of lyx is killed and then given again."""

import os
import shutil
import signal
import subprocess
import tempfile
from abc import ABC, abstractmethod
from pathlib import Path
from typing import ClassVar, Self

from harness.rig import LYX, Json, processes_of, workers_of, write_users_settings


class Trial(ABC):
    words: list[str]
    """The command."""
    agents_at_once = 1
    place: ClassVar[Path | None] = None
    """The folder in which the trials of this process are made, if not the temporary one."""

    def __init__(self, parents_file: str) -> None:
        """The project has two commits, the second of which adds `parents_file`, and an edit of the user's."""
        self.home = Path(tempfile.mkdtemp(prefix="lyx-trial-", dir=Trial.place)).resolve()
        self.repo, self.hub = self.home / "project", self.home / "project-hub"
        self.env = {"PATH": f"{Path(LYX).parent}:{os.environ['PATH']}", "HOME": str(self.home), "LANG": "C.UTF-8"}
        (self.home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
        # The agent keeps its notes there.
        write_users_settings(self.home, "confinement", {"write": [str(self.home)]})
        self.repo.mkdir()
        self.git("init", "--quiet", "--initial-branch=main")
        check = "touch check.log; ! grep BUG *.txt"
        self.commit({"check.sh": check, "greeting.txt": "hello", "old.txt": "old", "notes.md": "committed"})
        self.commit({parents_file: "theirs"})
        (self.repo / "notes.md").write_text("the user's edit")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill_everything()
        shutil.rmtree(self.home)

    @abstractmethod
    def note_the_kill(self) -> None:
        """Call after each kill."""

    @abstractmethod
    def conclude(self, driver: subprocess.Popen[str], cuts: int) -> Json:
        """Waits for the command, and checks what needs no comparison. `cuts` kills took every process.

        Gives all that a broken command must have in common with an unbroken one.
        """

    def git(self, *words: str, folder: Path | None = None) -> str:
        return self.call("git", *words, folder=folder)

    def call(self, *words: str, folder: Path | None = None) -> str:
        done = subprocess.run(words, cwd=folder or self.repo, env=self.env, capture_output=True, text=True, check=False)
        assert done.returncode == 0, f"{' '.join(words)} failed:\n{done.stderr}{done.stdout}"
        return done.stdout

    def commit(self, files: dict[str, str]) -> None:
        for name, content in files.items():
            (self.repo / name).write_text(content + "\n")
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message", f"Write {', '.join(files)}")

    def start(self, **variables: str) -> subprocess.Popen[str]:
        pipe = subprocess.PIPE
        return subprocess.Popen(
            [LYX, *self.words], cwd=self.repo, env=self.env | variables, stdout=pipe, stderr=pipe, text=True
        )

    def kill_everything(self) -> None:
        kill_processes_of(self.home)

    def assert_nothing_is_left(self) -> None:
        in_git = [lock for lock in self.home.rglob("*.lock") if any(part.endswith(".git") for part in lock.parts)]
        assert not (stale := [lock for lock in in_git if not lock.match(".git/lyx/hub.lock")]), (
            f"locks were left: {stale}"
        )
        assert not (left := workers_of(self.home)), f"processes were left: {left}"


def assert_same(broken: Json, unbroken: Json) -> None:
    keys = sorted(key for key in broken | unbroken if broken.get(key) != unbroken.get(key))
    assert not keys, "".join(f"\n  {key} is {broken.get(key)!r}\n  and unbroken {unbroken.get(key)!r}" for key in keys)


def kill_processes_of(home: Path) -> None:
    """As a power cut does: all are frozen first, so that none gets to see another die."""
    frozen: set[int] = set()
    while awake := set(processes_of(home)) - frozen:
        frozen |= awake
        send(awake, signal.SIGSTOP)
    while alive := processes_of(home):
        send(set(alive), signal.SIGKILL)


def send(pids: set[int], number: signal.Signals) -> None:
    for pid in pids:
        try:
            os.kill(pid, number)
        except ProcessLookupError:
            pass
