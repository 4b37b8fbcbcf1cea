"""A fleet whose workers, each with a HOME of its own, share a real Temporal server and a git server."""

import os
import signal
import socket
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.paths import FAKES
from harness.rig import Json, ScriptedRig, processes_of, write_users_settings
from harness.trial import send

FLEET_LYX = os.environ["FLEET_LYX"]
TEMPORAL = os.environ["TEMPORAL"]
TEMPORAL_PORT, GIT_PORT = 27233, 29418
CLAIM_SECONDS = 8
WORKERS = ["ada", "bo", "cy"]
VERIFY = "sh check.sh"
# No two tasks have one port, and each finds those that it comes after.
CHECK = """
[ -z "$(cat tasks/* 2>/dev/null | grep ^port | sort | uniq -d)" ] || exit 1
for earlier in $(cat tasks/* 2>/dev/null | sed -n 's/^after //p'); do [ -e "tasks/$earlier" ] || exit 1; done
"""
HOOK = """#!/bin/sh
WORLD={world}
. "$WORLD/script.sh"
while read -r _ new name; do
    [ "$name" != refs/heads/main ] || spring {point} "$(git show --format= --name-only "$new" | sed s,tasks/,,)"
done
"""


@dataclass(frozen=True)
class Step:
    task: str
    role: str
    worker: str
    began: float


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class FleetRig(ScriptedRig):
    program = FLEET_LYX

    def setUp(self) -> None:
        super().setUp()
        self.children: dict[str, subprocess.Popen[bytes]] = {}
        self.addCleanup(self.end_everything)
        self.env |= {"TEMPORAL_ADDRESS": f"127.0.0.1:{TEMPORAL_PORT}", "TEMPORAL_VERSION_CHECK_DISABLED": "1"}
        self.env["PATH"] = f"{self.home}/bin:{self.env['PATH']}"
        self.script((FAKES / "fleet_agent.sh").read_text())
        (self.home / "steps").touch()
        (self.repo / "check.sh").write_text(CHECK)
        self.commit_project()
        self.first_commit = self.sh("git", "rev-parse", "HEAD")
        self.origin = self.home / "remotes/project.git"
        self.sh("git", "clone", "--quiet", "--bare", ".", self.origin)
        self.sh("git", "init", "--quiet", "--bare", self.home / "remotes/weft.git")
        for point in ("pre-receive", "post-receive"):
            (self.origin / "hooks" / point).write_text(HOOK.format(world=self.home, point=point))
            (self.origin / "hooks" / point).chmod(0o755)
        self.weft = f"git://127.0.0.1:{GIT_PORT}/weft.git"
        self.start_git()
        self.sh("git", "remote", "add", "origin", self.weft.replace("weft", "project"))
        self.sh("git", "fetch", "--quiet")
        self.lyx("fabric", "adopt")
        self.lyx("fabric", "remote", self.weft)
        self.lyx("config", "fabric", "--set", f"claim={CLAIM_SECONDS}s", "--set", "patience=2s")
        self.lyx("config", "fleet", "--set", "look=1s")
        self.flags = ["--recipe", "quick", "--verify", VERIFY, "--agent-cmd", f"sh {self.home}/agent.sh"]

    def spawn(self, name: str, *words: str | Path) -> None:
        home = self.home / name
        home.mkdir(exist_ok=True)
        (home / ".gitconfig").write_text((self.home / ".gitconfig").read_text())
        write_users_settings(home, "confinement", {"write": [str(it) for it in self.folders_to_open()]})
        with (home / "log").open("a") as log:
            env = self.env | {"HOME": str(home)}
            self.children[name] = subprocess.Popen(words, cwd=home, env=env, stdout=log, stderr=log)

    def start_git(self) -> None:
        daemon = Path(self.sh("git", "--exec-path")) / "git-daemon"
        address = ["--listen=127.0.0.1", f"--port={GIT_PORT}", "--reuseaddr", "--verbose", "--max-connections=0"]
        self.spawn("git", daemon, *address, "--export-all", "--enable=receive-pack", f"--base-path={self.home}/remotes")
        self.eventually("the git server", lambda: is_listening(GIT_PORT))

    def stop_git(self) -> None:
        """It refuses new connections. Those under way end, so that they leave no locks."""
        self.children["git"].kill()
        self.children["git"].wait()

    def start_temporal(self) -> None:
        (self.home / "temporal/log").unlink(missing_ok=True)
        address = ["--headless", "--ip", "127.0.0.1", "--port", str(TEMPORAL_PORT)]
        no_calls_home = ["--dynamic-config-value", "frontend.enableServerVersionCheck=false"]
        self.spawn("temporal", TEMPORAL, "server", "start-dev", *address, "--db-filename", "db", *no_calls_home)
        self.eventually("Temporal", lambda: is_listening(TEMPORAL_PORT) and "Server:" in self.log_of("temporal"))

    def start_worker(self, name: str, *flags: str) -> None:
        earlier = self.log_of(name).count("takes up to")
        self.spawn(name, FLEET_LYX, "fleet", "worker", self.weft, "--into", "hub", "--name", name, *flags)

        def is_up() -> bool:
            self.assertIsNone(self.children[name].poll(), self.log_of(name))
            return self.log_of(name).count("takes up to") > earlier

        self.eventually(f"the worker {name}", is_up)

    def start_fleet(self, workers: Sequence[str] = WORKERS) -> None:
        self.start_temporal()
        for name in workers:
            self.start_worker(name)

    def log_of(self, name: str) -> str:
        log = self.home / name / "log"
        return log.read_text() if log.exists() else ""

    def signal_machine(self, name: str, number: signal.Signals) -> None:
        """Twice, for what was started in between."""
        for _ in range(2):
            send(set(processes_of(self.home / name)), number)

    def kill_machine(self, name: str) -> None:
        while processes_of(self.home / name):
            self.signal_machine(name, signal.SIGKILL)
        self.children[name].wait()

    def end_everything(self) -> None:
        for name in reversed(self.children):
            self.kill_machine(name)
        while alive := processes_of(self.home):
            send(set(alive), signal.SIGKILL)

    def add(self, slug: str, *flags: str, port: int | None = None, after: Sequence[str] = ()) -> None:
        port = port or len(list(self.home.glob("*.wants"))) + 1
        (self.home / f"{slug}.wants").write_text("".join([f"{port}\n", *(f"after {it}\n" for it in after)]))
        self.lyx("board", "add", f"Secret work on {slug}", "--slug", slug, *flags, *(f"--after={it}" for it in after))

    def launch(self, *flags: str) -> Json:
        return self.lyx("fleet", "run", "--detach", *self.flags, *flags)

    def status(self, slug: str) -> Json:
        task: Json = next(it for it in self.lyx("fleet", "status")["tasks"] if it["slug"] == slug)
        return task

    def set_trap(self, point: str) -> None:
        for leftover in self.home.glob(f"{point}.*"):
            leftover.unlink()
        (self.home / f"{point}.trap").touch()

    def await_trap(self, point: str) -> Step:
        """Gives the last step of the task that is caught."""
        self.await_hold(point)
        return self.steps((self.home / f"{point}.task").read_text().strip())[-1]

    def steps(self, task: str | None = None) -> list[Step]:
        lines = map(str.split, (self.home / "steps").read_text().splitlines())
        return [Step(slug, role, worker, float(began)) for slug, role, worker, began in lines if task in (slug, None)]

    def roles(self, task: str) -> list[str]:
        return [step.role for step in self.steps(task)]

    def landed(self) -> list[str]:
        """The task of each commit on the remote's parent, in their order."""
        changed = self.sh(
            "git", "-C", self.origin, "log", "--reverse", "--format=", "--name-only", "main", "--", "tasks"
        )
        return changed.replace("tasks/", "").split()

    def await_landings(self, total: int) -> None:
        """The patience is for each landing."""
        while (count := len(self.landed())) < total:
            self.eventually(f"more than {count} landings", lambda: len(self.landed()) > count)

    def eventually(self, what: str, holds: Callable[[], object]) -> None:
        try:
            super().eventually(what, holds)
        except AssertionError as error:
            logs = (f"--- {name}\n{self.log_of(name)[-1500:]}" for name in self.children if name != "git")
            status = subprocess.run(
                [FLEET_LYX, "fleet", "status", "--human"],
                cwd=self.repo,
                env=self.env,
                capture_output=True,
                text=True,
                check=False,
            )
            self.fail("\n".join([str(error), status.stdout, status.stderr, *logs]))

    def assert_each_landed_once_and_verified(self) -> None:
        slugs = sorted(it.stem for it in self.home.glob("*.wants"))
        self.await_landings(len(slugs))
        self.eventually("the drain to end", lambda: not self.lyx("fleet", "status")["is_running"])
        self.assertEqual(
            {it["slug"]: it["status"] for it in self.lyx("fleet", "status")["tasks"]}, dict.fromkeys(slugs, "done")
        )
        self.assertEqual(sorted(self.landed()), slugs)
        audit = self.home / "audit"
        self.sh("git", "clone", "--quiet", self.origin, audit)
        commits = self.sh("git", "-C", audit, "rev-list", f"{self.first_commit}..main").split()
        self.assertEqual(len(commits), len(slugs))
        for commit in commits:
            self.sh("sh", "-c", f'cd "$0" && git checkout --quiet {commit} && {VERIFY}', audit)
