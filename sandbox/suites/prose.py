"""Runs each command that the manual names in a sentence or a table, unless an example begins with it."""

import json
import os
import re
import shlex
import shutil
import time
import unittest

from harness.fleet_rig import FleetRig
from harness.github_rig import GitHubRig
from harness.manual_rig import PAGES, Reader, examples_of, mentions_in
from harness.paths import PROJECT
from harness.rig import Json

EXAMPLES = [line for page in PAGES for line in examples_of(page)]
PROGRAMS = ("lyx ", "cargo ", "gh ", "git ", "ssh ")
OF_OTHER_SUITES = {
    "cargo check": "cargo test",
    "cargo fetch": "confinement",
    "cargo install --locked --git URL": "install",
    "cargo test --test {name}": "runners",
    "git add FILE": "cargo test",
    "git clean -x": "cargo test",
    "git config --global": "cargo test",
    "git restore FILE": "cargo test",
    "git worktree remove": "cargo test",
    "git worktree repair": "cargo test",
}
METHODS = ("docs/reference/speed.md", "docs/reference/testing.md")
"""These name other programs' commands only to say what a suite does."""
MENTIONS = {
    it
    for page in PAGES
    for it in mentions_in(page)
    if it.startswith("lyx " if page in METHODS else PROGRAMS) and it not in OF_OTHER_SUITES
}
COMPANIONS = os.environ["COMPANIONS"]
typed: set[str] = set()


def tearDownModule() -> None:
    run = [f"{line} " for line in [*EXAMPLES, *typed]]
    left = sorted(it for it in MENTIONS if not any(line.startswith(f"{it} ") for line in run))
    assert not left, f"these commands were not run: {left}"


class Prose(Reader):
    def filled(self, command: str, **placeholders: object) -> str:
        """The command may go on after the manual's words."""
        self.assertTrue(any(f"{command} ".startswith(f"{it} ") for it in MENTIONS), f"the manual lacks {command}")
        typed.add(command)
        command = command.replace("ROW|STEP", "ROW").replace("SPEC-…", "SPEC")
        for name, value in placeholders.items():
            command, count = re.subn(rf'["\[]?\b{name}\b…?["\]]?', shlex.quote(str(value)), command)
            self.assertEqual(count, 1, f"{name} in {command}")
        return command

    def text(self, command: str, code: int = 0, **placeholders: object) -> str:
        return self.shell(self.filled(command, **placeholders), code)

    def say(self, command: str, code: int = 0, **placeholders: object) -> Json:
        reply: Json = json.loads(self.text(command, code, **placeholders))
        return reply

    def begin(self, *flags: str, code: int) -> None:
        """Runs the task `add`, and goes into its worktree."""
        self.checkout = self.repo
        run = self.lyx("run", "Add", "--verify", "make test", *flags, code=code)
        self.repo = self.repo / run["warp"]

    def state(self) -> object:
        return self.lyx("loom", "status", "add")["state"]


class Tasks(Prose):
    def test_reading_and_changing_course(self) -> None:
        self.begin("--until", "Webster-Bouncer", code=4)
        self.assertEqual(self.say("lyx loom status")["state"], "paused")
        self.assertEqual(self.say("lyx loom validate-plan")["faults"], [])
        self.assertIn("+card 2", self.text("lyx loom diff"))
        self.assertIn("2.txt", self.text("lyx fabric diff [COMMIT]", COMMIT="main"))
        self.assertIn("Plan-Write", self.text("lyx loom log"))
        self.assertEqual(len(self.say("lyx loom show STEP", STEP="plan-write-1")["attempts"]), 1)
        self.assertTrue(self.say("lyx loom replay")["identical"])
        self.assertNotEqual(self.say("lyx loom fork --at ROW|STEP", ROW="Webster")["task"], "add")
        self.assertEqual(self.say("lyx loom rewind --to ROW|STEP", ROW="Plan-Write")["finished_cards"], [])
        self.assertIn("In red", self.say('lyx loom amend "TEXT"', TEXT="In red")["intent"])
        (self.repo / "mine.txt").touch()
        self.assertTrue(self.say("lyx loom abandon")["rescued"])
        self.repo = self.checkout
        self.assertIn("add", [it["task"] for it in self.say("lyx fabric rescued")["rescued"]])

    def test_approving_rejecting_and_retrying(self) -> None:
        self.script("on_round() { echo mended >>1.txt; approve review; report; }")
        self.lyx("fabric", "adopt")
        self.say("lyx config risk --set release=CMD", CMD="make lint")
        self.say("lyx config landing --set style=merge")
        self.lyx("config", "caps", "--set", "steps=1")
        self.begin("--recipe", "quick", "--risk", "critical", code=3)
        self.lyx("config", "caps", "--set", "steps=")
        self.say("lyx loom retry")
        self.lyx("run", code=3)
        self.say('lyx loom reject "WHY"', WHY="Too short")
        self.lyx("run", code=3)
        self.say("lyx loom approve")
        self.assertIn("make lint", str(self.lyx("run")["obligations"]))
        self.assertIn("mended", self.sh("git", "show", "main^2:1.txt"))

    def test_watching_and_pausing(self) -> None:
        self.script("on_discuss() { echo At work; hold discuss; discussion; }")
        self.begin("--until", "Discussion-Write", code=4)
        self.say("lyx run --detach")
        self.await_hold("discuss")
        self.assertEqual([it["task"] for it in self.say("lyx reed list")["agents"]], ["add"])
        self.await_screen(self.open_users_terminal(self.filled("lyx attach [SLUG]", SLUG="add")), "At work")
        self.assertTrue(self.say("lyx loom pause")["pause_requested"])
        self.release("discuss")
        self.eventually("the pause", lambda: self.state() == "paused")

    def test_a_question_and_a_usage_limit(self) -> None:
        self.script("on_discuss() { [ $CALL = 1 ] || discussion; }")
        self.begin("--until", "Discussion-Write", "--model", "opus", code=4)
        (self.home / "opus.limited").write_text(str(int(time.time()) + 3600))
        self.say("lyx run --interactive --detach")
        self.eventually("the limit", lambda: self.lyx("loom", "status").get("limits"))
        (self.home / "opus.limited").unlink()
        self.assertEqual(len(self.say("lyx shuttle unpark")["lifted"]), 1)
        self.eventually("the question", lambda: (self.lyx("loom", "status").get("step") or {}).get("question"))
        self.say("lyx loom answer TEXT", TEXT="Left")
        self.eventually("the landing", lambda: self.state() == "done")

    def test_the_board(self) -> None:
        self.script("on_implement() { hold work; work; }")
        self.assertIn("idea", self.say('lyx board note "TITLE"', TITLE="Idea")["slug"])
        self.assertEqual(self.say("lyx board promote-note SLUG", SLUG="idea")["status"], "ready")
        self.assertEqual(self.say("lyx board show idea")["title"], "Idea")
        self.lyx("config", "evidence", "--set", "verify=make test")
        drain = self.start("board", "run")
        self.await_hold("work")
        self.say("lyx board pause")
        self.release("work")
        self.finish(drain, code=4)
        self.assertEqual(self.say("lyx run --task SLUG", SLUG="idea")["state"], "done")
        self.assertIn("Webster", [it["row"] for it in self.say("lyx report --stats")["rows"]])
        self.assertIn(b"idea", self.web_view_at(self.open_users_terminal(self.filled("lyx ui --port 7000"))))

    def test_the_hub_from_its_making_to_its_end(self) -> None:
        self.lyx("config", "evidence", "--set", "verify=make test")
        self.program_of("npm", f'echo "$@" >{self.desk}/installed')
        self.say('lyx config evidence --set setup="npm ci"')
        self.assertEqual(self.say('lyx run "INTENT"', INTENT="Add")["state"], "done")
        self.assertEqual((self.desk / "installed").read_text(), "ci\n")
        pair = self.say("lyx fabric add other")["warp"]
        self.assertEqual([it["task"] for it in self.say("lyx fabric list")["pairs"]], ["add", "other"])
        self.assertIn("board", self.say("lyx fabric status")["sides"])
        self.program_of("code", 'echo "$@" >~/opened')
        self.say("lyx ide SLUG", SLUG="other")
        self.eventually("the editor", lambda: (self.home / "opened").exists())
        shutil.rmtree(pair)
        self.say("lyx fabric reconcile")
        self.assertTrue(os.path.isdir(pair))
        self.lyx("fabric", "cleanup")
        self.assertTrue(self.say("lyx fabric prune")["items"])
        self.say("lyx fabric unwire")
        self.assertEqual(len(self.sh("git", "worktree", "list").splitlines()), 1)


class Files(Prose):
    def setUp(self) -> None:
        super().setUp()
        self.board = self.repo / self.lyx("fabric", "adopt")["board"]

    def prepend(self, file: str, words: str) -> None:
        (self.board / file).write_text(words + (self.board / file).read_text())

    def test_stencils(self) -> None:
        self.program_of("edit", 'echo "Be brief." >>"$1"')
        self.say("lyx stencil edit NAME --new", NAME="rubric-speed")
        self.say("lyx stencil edit NAME", NAME="conventions")
        shutil.copytree(PROJECT / "stencils", self.home / "loomyard/stencils")
        self.say("lyx stencil promote NAME --into DIR", NAME="conventions", DIR=self.home / "loomyard")
        self.assertIn("Be brief.", (self.home / "loomyard/stencils/conventions.md").read_text())
        self.say("lyx stencil reset NAME", NAME="conventions")
        self.assertNotIn("Be brief.", (self.board / "stencils/conventions.md").read_text())

        self.prepend("stencils/.shipped/route.md", "Older. ")
        self.prepend("stencils/route.md", "Mine. ")
        self.assertTrue(self.say("lyx fabric commit")["items"])
        self.assertIn("Older.", self.text("lyx stencil diff"))
        self.say("lyx stencil sync", code=1)
        self.say("lyx stencil sync --keep-mine")
        self.assertTrue((self.board / "stencils/route.md").read_text().startswith("Mine."))

    def test_recipes(self) -> None:
        for copy in ("recipes/quick.yaml", "recipes/.shipped/quick.yaml"):
            self.prepend(copy, "# Older.\n")
        self.assertIn("Older.", self.text("lyx recipe diff"))
        self.say("lyx recipe sync")
        self.assertNotIn("Older.", (self.board / "recipes/quick.yaml").read_text())
        self.prepend("recipes/quick.yaml", "rows: 1\n")
        self.say("lyx recipe validate", code=1)
        self.say("lyx recipe reset NAME", NAME="quick")
        self.say("lyx recipe validate")

    def test_settings(self) -> None:
        self.assertIn("confinement", self.say("lyx config confinement")["modules"])
        self.assertIn('"key":"trusted"', self.text("lyx config contracts"))
        self.program_of("edit", """echo 'sh: {files: "*.sh", command: "sh {report}", toolchain: date}' >>"$1" """)
        self.say("lyx config edit runners")
        self.assertFalse(self.say("lyx config reconcile")["dry_run"])
        self.say("lyx config validate")
        self.prepend("config/runners.yaml", "[")
        self.say("lyx config validate", code=1)

    def test_records(self) -> None:
        self.assertIn("triage", self.text("lyx record --help"))
        spec = self.lyx("record", "add", "Tests pass", "--kind", "spec", "--test", "make test", "--link", "Makefile")
        self.assertEqual(self.say("lyx record task SPEC-…", SPEC=spec["id"])["status"], "ready")
        self.assertEqual([it["passed"] for it in self.say("lyx record verify")["tests"]], [True])
        self.assertEqual(self.say("lyx record advance")["verified"], [])
        self.assertEqual(self.say("lyx record triage")["drafts"], [])
        self.lyx("okf", "export", "knowledge")
        self.add_files({"Makefile": "test:\n\tfalse\n"})
        self.assertEqual(len(self.say("lyx record check --bundle DIR", code=2, DIR="knowledge")["drift"]), 1)

    def test_contracts(self) -> None:
        contract = "name: one\nsignature: x\nimpl: one.py::one\ntests: [test_one.py::test_it]\nstatus: inferred\n"
        test = "from one import one\n\n\ndef test_it():\n    assert one() == 1\n"
        self.add_files({"one.py": "def one():\n    return 1\n", "test_one.py": test, "one.yaml": contract})
        self.lyx("config", "contracts", "--set", f"python={os.environ['HASHLOOM']}/bin/python")
        self.lyx("contract", "put", "one.yaml")
        self.assertEqual(self.say("lyx contract confirm NAME", NAME="one")["confirmed"], ["one"])
        self.lyx("contract", "verify", "one")
        self.assertEqual(self.say("lyx contract share")["shared"], ["one"])
        self.say("lyx contract revoke NAME", NAME="one")
        self.assertEqual(self.lyx("contract", "status")["contracts"][0]["state"], "stale")
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
        request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello})
        self.assertIn('"tools"', self.shell(f"echo '{request}' | {self.filled('lyx mcp')}"))


class OtherPrograms(Prose):
    def test_a_cleaned_worktree_and_a_rescue_that_is_not_wanted(self) -> None:
        self.begin("--until", "Webster", code=4)
        self.assertIn("_lyx", self.text("git clean -fdx"))
        self.assertEqual(self.lyx("run", "--until", "Publish", code=4)["row"], "Publish")
        self.lyx("loom", "abandon")
        self.repo = self.checkout
        first, *others = self.lyx("fabric", "rescued")["rescued"]
        self.text("git update-ref -d REF", REF=first["name"])
        self.assertEqual(self.lyx("fabric", "rescued")["rescued"], others)

    def test_a_hub_in_a_place_of_the_users_choice(self) -> None:
        self.say("lyx fabric adopt --hub DIR", DIR=self.home / "hubs/app")
        self.assertIn("landed", self.lyx(*self.run_words()))
        self.assertTrue((self.home / "hubs/app/add").is_dir())

    def test_a_landing_that_moves_a_submodule(self) -> None:
        self.sh("git", "config", "--global", "protocol.file.allow", "always")
        self.sh("git", "clone", "--quiet", "--bare", self.repo, self.home / "library")
        self.sh("git", "submodule", "--quiet", "add", self.home / "library", "lib")
        self.commit_project()
        self.shell("git clone -q ~/library ~/other && cd ~/other && touch new && git add new && git commit -qm New")
        self.shell("git -C ~/other push -q origin HEAD:main")
        self.script("on_implement() { git -C lib pull -q origin main; report; }")
        self.lyx(*self.run_words())
        self.assertFalse((self.repo / "lib/new").exists())
        self.text("git submodule update")
        self.assertTrue((self.repo / "lib/new").exists())

    def test_the_web_view_is_read_and_obeyed_through_a_tunnel(self) -> None:
        self.lyx(*self.run_words(), "--until", "Webster", code=4)
        ui = self.start("ui", "--port", "7000")
        self.addCleanup(ui.communicate)
        self.addCleanup(ui.terminate)
        assert ui.stdout
        self.env["SECRET"] = json.loads(ui.stdout.readline())["secret"]

        key = self.home / "key"
        self.sh(f"{COMPANIONS}/ssh-keygen", "-q", "-N", "", "-f", key)
        (self.home / "sshd.conf").write_text(f"HostKey {key}\nAuthorizedKeysFile {key}.pub\nStrictModes no\n")
        # The server has this network, and the client below has a new one. As root, sshd would need an account.
        there = f"nsenter --net=/proc/{os.getpid()}/ns/net unshare --map-user=nobody --map-group=nogroup"
        (self.home / "ssh.conf").write_text(
            f"User nobody\nIdentityFile {key}\nUserKnownHostsFile {self.home}/hosts\nStrictHostKeyChecking no\n"
            "SessionType none\nForkAfterAuthentication yes\nExitOnForwardFailure yes\n"
            f"ProxyCommand {there} {COMPANIONS}/sshd -i -e -f {self.home}/sshd.conf\n"
        )
        self.program_of("ssh", f'exec {COMPANIONS}/ssh -F ~/ssh.conf "$@"')
        deed = "\n".join(examples_of("specs/web.md")).replace("add-json", "add")
        self.program_of(
            "here",
            f"""set -e
            ip link set dev lo up
            {self.filled("ssh -L 7000:127.0.0.1:7000 HOST", HOST="there")}
            curl --fail "http://localhost:7000/tasks/add?secret=$SECRET"
            {deed}""",
        )
        # The tunnel ends with its process namespace.
        self.assertIn("Webster", self.shell("unshare --net --pid --fork here"))
        self.eventually("the landing", lambda: self.state() == "done")


class PullRequests(Prose, GitHubRig):
    def test_the_token_comes_from_gh(self) -> None:
        host, token = self.github.web.split("/")[2], self.env.pop("GH_TOKEN")
        (self.home / "bin/gh").symlink_to(f"{COMPANIONS}/gh")
        (self.home / ".config/gh").mkdir(parents=True)
        (self.home / ".config/gh/config.yml").write_text('version: "1"\n')
        (self.home / ".config/gh/hosts.yml").write_text(f'"{host}": {{user: me, oauth_token: {token}}}\n')
        self.assertEqual(self.text("gh auth token").strip(), token)
        self.propose()

    def test_a_landed_task_becomes_one(self) -> None:
        self.lyx(*self.run_words())
        fork = self.say("lyx loom fork SLUG --at Publish --land pr", SLUG="add")["task"]
        self.sh("git", "reset", "--quiet", "--hard", "main~")
        self.say("lyx config github --set watch=8h")
        driver = self.start("run", "--task", fork)
        self.eventually("the pull request", lambda: self.github.pulls)
        merged = self.github.merge(self.github.pulls[0].number)
        self.assertEqual(self.finish(driver)["landed"], merged)


class Machines(Prose, FleetRig):
    def setUp(self) -> None:
        super().setUp()
        self.script("")
        shutil.rmtree(self.origin / "hooks")
        self.sh("git", "push", "--quiet", "origin", "main")

    def test_a_task_goes_to_another_hub(self) -> None:
        self.begin("--until", "Webster", code=4)
        self.say("lyx fabric push")
        first = self.repo
        self.say(f"lyx fabric clone {self.weft} --into ~/other")
        self.repo = self.home / "other/project"
        self.say("lyx fabric pull --task SLUG", SLUG="add")
        self.repo = self.home / "other/add"
        self.assertEqual(self.say("lyx run --take-over --until Publish", code=4)["row"], "Publish")
        self.repo = first
        self.say("lyx fabric pull --force")
        self.assertEqual(self.lyx("loom", "status")["row"], "Publish")

    def test_the_fleet(self) -> None:
        self.start_fleet(["ada"])
        self.say("lyx config fleet --set account=NAME", NAME="second")
        self.add("one", "--needs", "gpu")
        self.add("two", "--needs", "arm")
        self.launch()
        self.eventually("their workflows", lambda: self.status("one")["phase"] and self.status("two")["phase"])
        self.assertEqual(self.say("lyx fleet pause [SLUG…]", SLUG="one")["held"], ["one"])
        self.assertEqual(self.say("lyx fleet cancel [SLUG…]", SLUG="two")["held"], ["two"])
        self.assertEqual(len(self.say("lyx fleet status")["tasks"]), 2)


if __name__ == "__main__":
    unittest.main(verbosity=2)
