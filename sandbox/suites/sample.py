"""Freezes a hub that holds every stored format, with tasks stopped in mid-run, for later versions to finish.

Make one when a format's version is raised, and keep the earlier ones: `sandbox/run sample NAME`.
"""

import shutil
import signal
import socket
import subprocess
import sys
import tarfile
import time
import unittest
from pathlib import Path

from fakes.github.server import GitHub
from fakes.ollama_server import small_model
from harness.fleet_rig import FLEET_LYX, FleetRig
from harness.rig import AGENT, processes_of
from harness.trial import send

SAMPLES = AGENT.parent.parent / "samples"
KEPT = ["my project", "my project-hub", "remotes", "knowledge", "agent.sh", "script.sh", "prompts", "bin/claude"]
SCRIPT = """
TASK=$(field task <"$LYX_STEP")
plan() { overview && for n in 1 2 3; do card "0$n-file" "create: [$TASK-$n.txt]"; done; }
work() { for card in $CARD; do echo "$TASK $card" >"$TASK-$card.txt"; done && report; }
on_judge() { if [ "$TASK $ROW $ROUND" = "midway Plan-Bouncer 1" ]; then block vague; else approve; fi; }
on_implement() {
    [ ! -e "$WORLD/$TASK-$CARD.hold" ] || hold "$TASK"
    case $TASK-$CARD in
    bugfix-1) mkdir -p tests && echo 'grep -q goodbye greeting.txt' >tests/greeting.sh && report ;;
    bugfix-2) echo goodbye >greeting.txt && report ;;
    *) work ;;
    esac
}
"""
PROJECT = {
    "check.sh": 'for test in tests/*.sh; do test ! -e "$test" || sh "$test" || exit 1; done\n',
    "greeting.txt": "hello\n",
    "tax.py": "def tax(price):\n    return price // 5\n",
    "cases.sh": """echo '<testsuite><testcase name="test_tax"/></testsuite>' >"$1"\n""",
}
CONTRACT = "name: tax\nsignature: (price) -> int\ntests: [cases.sh::test_tax]\nimpl: tax.py::tax\n"
RUNNER = "version: 1\nsh:\n  files: cases.sh\n  command: sh cases.sh {report}\n  toolchain: echo 1\n"
FLAGS = ["--verify", "sh check.sh", "--agent-cmd", "sh ~/agent.sh"]


class Sample(FleetRig):
    name = ""

    def setUp(self) -> None:
        # The hub records the names of its machine and of its program.
        socket.sethostname("sample")
        super().setUp()
        (self.home / "bin").mkdir()
        self.program = str(shutil.copy(FLEET_LYX, self.home / "bin/lyx"))
        (self.home / "bin/claude").write_text("#!/bin/sh\n" + AGENT.with_name("client.sh").read_text())
        (self.home / "bin/claude").chmod(0o755)
        self.hub = self.home / "my project-hub"
        shutil.rmtree(self.origin / "hooks")
        self.script(SCRIPT)
        for name, text in PROJECT.items():
            (self.repo / name).write_text(text)
        self.commit_project()
        self.sh("git", "push", "--quiet", "origin", "main")
        self.lyx("config", "fabric", "--set", "claim=", "--set", "patience=")
        self.lyx("config", "shuttle", "--set", "host=pty")

    def held(self, slug: str, card: int, *flags: str) -> subprocess.Popen[str]:
        (self.home / f"{slug}-{card}.hold").touch()
        driver = self.start("run", f"Write {slug}", "--slug", slug, *FLAGS, *flags)
        self.await_hold(slug)
        return driver

    def pause(self, slug: str, card: int, *flags: str) -> None:
        driver = self.held(slug, card, *flags)
        self.lyx("loom", "pause", "--task", slug)
        self.release(slug)
        self.finish(driver, code=4)

    def furnish(self) -> None:
        record = self.lyx("record", "add", "Tax is a fifth", "--rationale", "The law says so")["id"]
        self.lyx("record", "link", record, "tax.py::tax")
        (self.hub / "_board/config/runners.yaml").write_text(RUNNER)
        (self.home / "tax.yaml").write_text(CONTRACT)
        self.lyx("contract", "put", str(self.home / "tax.yaml"))
        self.lyx("contract", "verify", "tax")
        self.lyx("contract", "share")
        self.lyx("okf", "export", str(self.home / "knowledge"))
        self.lyx("recipe", "new", "own")
        with (self.hub / "_board/stencils/conventions.md").open("a") as stencil:
            stencil.write("\nWrite in lower case.\n")
        self.lyx("fabric", "commit")

    def leave_a_draft(self) -> None:
        for folder, words in [("stencils", "Mine."), ("stencils/.shipped", "Older.")]:
            stencil = self.hub / "_board" / folder / "route.md"
            stencil.write_text(f"{words} {stencil.read_text()}")
        self.lyx("stencil", "sync", "route", code=1)

    def meet_other_workers(self) -> None:
        """One refuses a task, and posts a bulletin. This hub is one too, for a moment."""
        self.lyx("board", "add", "Write refused", "--slug", "refused", "--recipe", "quick", "--needs", "far")
        self.start_worker("ada", "--label", "far")
        self.sh("git", "commit", "--quiet", "--allow-empty", "--message", "More")
        self.sh("git", "push", "--quiet", "origin", "main")
        (self.home / "ada/hub/project/.git/refs/heads/main.lock").touch()
        self.lyx("fleet", "run", *FLAGS, code=1)
        self.kill_machine("ada")
        worker = self.start("fleet", "worker", "--name", "sample")
        self.eventually("its name", (self.hub / "_local/worker.json").exists)
        worker.terminate()
        worker.communicate()

    def open_a_pull_request(self) -> None:
        github = self.enterContext(GitHub(self.home / "github"))
        self.env["GH_TOKEN"] = github.token
        self.sh("git", "push", "--quiet", github.repository, "main")
        self.sh("git", "remote", "add", "github", github.url)
        self.lyx("config", "github", "--local", "--set", "remote=github")
        run = self.lyx("run", "Write pull", "--slug", "pull", *FLAGS, "--recipe", "quick", "--land", "pr", code=3)
        self.assertIn("waits to be reviewed", run["reason"])

    def have_a_small_model_write(self) -> None:
        self.lyx("config", "local", "--set", "model=small")
        with small_model():
            thrifty = ["--recipe", "thrifty", "--until", "Webster-Bouncer"]
            self.lyx("run", "Write small", "--slug", "small", *FLAGS, *thrifty, code=4)
        self.assertTrue(list(self.hub.glob("_scratch/small/steps/*/*/used.json")))

    def hold_while_moving_the_parent(self) -> subprocess.Popen[str]:
        hook = self.repo / ".git/hooks/reference-transaction"
        hook.write_text(
            "#!/bin/sh\ngrep -q ' refs/heads/main$' || exit 0\nrm \"$0\"; touch ~/moving.reached; sleep 600\n"
        )
        hook.chmod(0o755)
        driver = self.start("run", "Write moving", "--slug", "moving", *FLAGS, "--recipe", "quick")
        self.await_hold("moving")
        self.assertTrue(list(self.hub.glob("_landing/*.moving.json")))
        return driver

    def test_freeze(self) -> None:
        self.start_temporal()
        self.meet_other_workers()
        self.furnish()
        self.leave_a_draft()
        self.open_a_pull_request()
        (self.home / "opus.limited").write_text(str(int(time.time()) + 60))
        self.lyx("board", "add", "Write landed", "--slug", "landed", "--recipe", "quick", "--model", "opus, sonnet")
        self.lyx("run", "--task", "landed", "--verify", "sh check.sh")
        self.lyx("run", "Write removed", "--slug", "removed", *FLAGS, "--recipe", "quick")
        self.lyx("fabric", "remove", "removed")
        self.pause("midway", 2)
        self.have_a_small_model_write()
        driver = self.held("lanes", 1, "--lanes", "2")
        self.eventually("the other lane's work", (self.hub / "lanes-weft/unjoined.json").exists)
        self.lyx("reed", "stop", "--task", "lanes")
        self.finish(driver, code=4)
        self.pause("bugfix", 2, "--recipe", "quick", "--kind", "bugfix")
        self.lyx("run", "Write approved", "--slug", "approved", *FLAGS, "--recipe", "own", "--risk", "elevated", code=3)
        self.lyx("loom", "approve", "--task", "approved")
        self.lyx("run", "Write manual", "--slug", "manual", "--verify", "sh check.sh", "--engine", "manual", code=3)

        self.lyx("board", "add", "Write first", "--slug", "first")
        self.lyx("board", "add", "Write second", "--slug", "second", "--after", "first")
        self.lyx("board", "run", "--recipe", "quick", *FLAGS, "--stop-at", "0s", code=4)
        self.lyx("board", "note", "An idea")
        self.lyx("fleet", "run", "--detach", *FLAGS)
        self.lyx("fleet", "pause")

        self.lyx("config", "fabric", "--local", "--set", "claim=8s")
        drivers = [self.held("killed", 1, "--recipe", "quick"), self.hold_while_moving_the_parent()]
        self.lyx("loom", "amend", "And more", "--task", "killed")
        self.stop_git()
        while alive := processes_of(self.home):
            send(set(alive), signal.SIGSTOP)
            send(set(alive), signal.SIGKILL)
        for driver in drivers:
            driver.communicate()
        self.lyx("config", "fabric", "--local", "--set", "claim=")
        self.pack(SAMPLES / f"{self.name}.tar.gz")

    def pack(self, archive: Path) -> None:
        def is_kept(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
            return (
                None if entry.name.endswith(".sample") else entry.replace(uid=0, gid=0, uname="", gname="", deep=False)
            )

        archive.parent.mkdir(exist_ok=True)
        with tarfile.open(archive, "x:gz") as tar:
            for name in KEPT:
                tar.add(self.home / name, name, filter=is_kept)


if __name__ == "__main__":
    Sample.name = sys.argv.pop()
    unittest.main()
