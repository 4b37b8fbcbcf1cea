"""Checks under `confinement=required`: real projects pass, and a test that reaches outside its checkout is stopped."""

import json
import select
import shlex
import shutil
import socket
import subprocess
import unittest
from collections.abc import Callable
from pathlib import Path

from harness import projects
from harness.rig import LYX, Json, ScriptedRig

SECRET = "invented-secret"
OPEN = "lyx config confinement --set "
# An argument by which a check's processes are known, since a confined one has another HOME.
MARK = "97.531"


def marked() -> list[str]:
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            found.append(path.read_text().replace("\0", " ").strip())
        except OSError:
            pass  # It ended meanwhile.
    return [words for words in found if MARK in words]


class Confined(ScriptedRig):
    @property
    def desk(self) -> Path:
        return self.home / "desk"

    def setUp(self) -> None:
        super().setUp()
        self.set("evidence", "confinement=required")

    def set(self, module: str, setting: str) -> None:
        self.lyx("config", module, "--set", setting)

    def commit(self, files: projects.Files) -> None:
        projects.write(self.repo, files)
        self.sh("git", "add", "--all")
        self.sh("git", "commit", "--quiet", "--message", "Add files")

    def checks(self, reply: Json) -> list[Json]:
        found = (json.loads(path.read_text()) for path in Path(reply["weft"]).glob("evidence/*.json"))
        return [evidence for evidence in found if "ran" in evidence]

    def assert_landed_confined(self, reply: Json) -> None:
        self.assertEqual(reply["landed"], self.sh("git", "rev-parse", "main"))
        self.assertEqual({check["ran"]["confinement"] for check in self.checks(reply)}, {"bubblewrap"})

    def stopped(self, verify: str) -> Json:
        reply = self.lyx(*self.run_words(verify), code=3)
        self.assertEqual(reply["row"], "Preflight")
        return reply

    def openings(self, reply: Json) -> list[str]:
        return [shlex.split(hint.partition(OPEN)[2])[0] for hint in reply["hints"] if OPEN in hint]


class Projects(Confined):
    def assert_fixed(self, project: projects.Project, breakage: str) -> None:
        self.commit(project.base)
        for call, files in enumerate([project.broken, project.red, project.fix], 1):
            projects.write(self.desk / f"try-{call}", files)
        self.script(
            'on_implement() { cp -R "$WORLD/try-$(grep -cv judge "$WORLD/calls")/." .; report; }\n'
            "on_recover() { on_implement; }"
        )
        reply = self.lyx(*self.run_words(project.verify), "--kind", "bugfix")
        self.assert_landed_confined(reply)
        self.assertEqual(self.calls(), ["implement", "implement", "implement", "judge"])
        self.assertRegex((self.desk / "prompts/implement-2").read_text(), f"not get to its assertion: .*({breakage})")
        (red, *_) = [check for check in self.checks(reply) if check["kind"] == "red" and check["passed"]]
        self.assertRegex(red["ran"]["output"], r"AssertionError|assertion .* failed")
        landed = project.red | project.fix
        self.assertEqual({name: (self.repo / name).read_text() for name in landed}, landed)
        self.assertEqual(self.sh("git", "show", "--name-only", "--format=").split(), sorted(landed))
        self.assertNotIn("weaken", self.sh("git", "log", "-1", "--format=%B").lower())

    def test_a_cargo_project_with_a_dependency_and_tests_in_its_source_gets_a_bugfix(self) -> None:
        self.assert_fixed(projects.cargo(self), "could not compile")

    def test_a_pytest_project_that_starts_postgresql_gets_a_bugfix(self) -> None:
        self.assert_fixed(projects.pytest(self), "ImportError|ModuleNotFoundError")

    def test_a_pnpm_project_that_is_installed_by_the_set_up_command_gets_a_bugfix(self) -> None:
        self.set("evidence", "setup=pnpm install --frozen-lockfile")
        self.assert_fixed(projects.pnpm(self), "Cannot find module|Failed to load url")


class Walls(Confined):
    def assert_stopped(self, test: str, has_reached: Callable[[], bool] | None = None) -> Json:
        """The Python in `test` fails confined, and passes unconfined. `has_reached` takes back what it finds."""
        self.commit({"test.py": f"import os, pathlib, socket, subprocess\n{test}\n"})
        reply = self.stopped("python3 test.py")
        self.assertIn('test.py", line', reply["findings"][0])
        self.assertFalse(has_reached and has_reached())
        self.assertNotIn(SECRET, json.dumps([reply, self.checks(reply)]))

        self.set("evidence", "confinement=none")
        self.lyx(*self.run_words("python3 test.py"), "--slug", "free", "--until", "Webster", code=4)
        self.assertTrue(not has_reached or has_reached())
        self.set("evidence", "confinement=required")
        return reply

    def assert_opens(self, reply: Json, setting: str) -> None:
        self.assertEqual(self.openings(reply), [setting], reply["findings"])
        self.set("confinement", setting)
        self.assert_landed_confined(self.lyx("run", "--task", "add"))

    def assert_write_is_stopped(self, path: Path) -> Json:
        def is_written() -> bool:
            found = path.exists()
            path.unlink(missing_ok=True)
            return found

        return self.assert_stopped(f"pathlib.Path('{path}').write_text('out')", is_written)

    def test_a_write_to_a_folder_beside_the_checkout_is_stopped_until_that_is_opened(self) -> None:
        folder = self.home / "my project-hub/results"
        folder.mkdir(parents=True)
        self.assert_opens(self.assert_write_is_stopped(folder / "out"), f"write={self.desk},{folder}")

    def test_a_write_to_a_folder_of_the_home_is_stopped_until_that_is_opened(self) -> None:
        folder = self.home / "results"
        folder.mkdir()
        self.assert_opens(self.assert_write_is_stopped(folder / "out"), f"write={self.desk},{folder}")

    def test_a_write_to_the_home_is_stopped_until_that_is_opened(self) -> None:
        self.assert_opens(self.assert_write_is_stopped(self.home / "out"), f"write={self.desk},{self.home}")

    def test_a_write_to_the_prime_is_stopped_until_that_is_opened(self) -> None:
        self.assert_opens(self.assert_write_is_stopped(self.repo / "out"), f"write={self.desk},{self.repo}")

    def test_a_write_by_way_of_the_home_variable_stays_inside(self) -> None:
        self.assert_landed_confined(self.lyx(*self.run_words('echo out >~/out && test -s "$HOME/out"')))
        self.assertFalse((self.home / "out").exists())

    def test_a_write_to_gits_files_is_stopped_and_no_hint_offers_to_open_them(self) -> None:
        reply = self.assert_write_is_stopped(self.repo / ".git/hooks/out")
        self.assertEqual(self.openings(reply), [])

    def test_git_works_and_its_branches_are_not_the_users(self) -> None:
        self.assert_landed_confined(self.lyx(*self.run_words("git status && git log && git branch -f out")))
        self.assertEqual(self.sh("git", "branch", "--list", "out"), "")

    def test_a_secret_in_the_home_is_hidden_until_that_is_opened(self) -> None:
        (self.home / ".token").write_text(SECRET)
        reply = self.assert_stopped("print((pathlib.Path.home() / '.token').read_text())")
        self.assert_opens(reply, f"read={self.home}/.token")

    def test_a_secret_is_hidden_under_its_real_path_too(self) -> None:
        (self.home / ".token").write_text(SECRET)
        self.assert_opens(self.assert_stopped(f"print(open('{self.home}/.token').read())"), f"read={self.home}/.token")

    def test_a_variable_is_withheld_until_it_is_opened(self) -> None:
        self.env["SHOP_KEY"] = SECRET
        test = "for it in pathlib.Path('/proc').glob('[0-9]*/environ'): subprocess.run(['grep', '-az', 'invented', it])"
        self.assert_opens(self.assert_stopped(f"{test}\nprint(os.environ['SHOP_KEY'])"), "variables=SHOP_KEY")

    def assert_connection_is_stopped(self, family: socket.AddressFamily, address: str | tuple[str, int]) -> Json:
        listener = self.enterContext(socket.create_server(address, family=family))
        test = f"socket.socket(socket.{family.name}).connect({listener.getsockname()!r})"
        return self.assert_stopped(test, lambda: bool(select.select([listener], [], [], 0)[0]))

    def test_a_tcp_listener_is_out_of_reach_until_the_network_is_opened(self) -> None:
        self.assert_opens(self.assert_connection_is_stopped(socket.AF_INET, ("127.0.0.1", 0)), "network=all")

    def test_a_unix_socket_is_out_of_reach_until_it_is_opened(self) -> None:
        path = f"{self.home}/server.sock"
        self.assert_opens(self.assert_connection_is_stopped(socket.AF_UNIX, path), f"read={path}")

    def test_an_abstract_unix_socket_is_out_of_reach_until_the_network_is_opened(self) -> None:
        self.assert_opens(self.assert_connection_is_stopped(socket.AF_UNIX, f"\0{self.home}"), "network=all")


class Limits(Confined):
    def assert_ended(self, hog: str, says: str) -> Json:
        reply = self.stopped(f"setsid sleep {MARK} & {hog}")
        self.assertIn(says, reply["findings"][0])
        self.assertEqual(marked(), [])
        self.assert_no_process_is_left()
        return reply

    def test_a_check_is_ended_at_its_time_limit(self) -> None:
        self.set("evidence", "timeout=1s")
        self.assert_ended(f"trap '' TERM; sleep {MARK}", "at its time limit")

    def test_a_check_is_ended_at_its_limit_of_memory(self) -> None:
        self.set("confinement", "memory=64MiB")
        hog = f"python3 -c 'import time; held = b\"x\" * (128 << 20); time.sleep(20)' {MARK}"
        self.assertEqual(self.openings(self.assert_ended(hog, "limit of 64 MiB of memory")), ["memory=AMOUNT"])

    def test_a_check_is_ended_at_its_limit_of_processes(self) -> None:
        self.set("confinement", "processes=20")
        hog = f"for _ in $(seq 40); do sleep {MARK} & done; sleep 20"
        self.assertEqual(self.openings(self.assert_ended(hog, "limit of 20 processes")), ["processes=AMOUNT"])

    def test_a_check_ends_when_its_driver_is_killed(self) -> None:
        with self.start(*self.run_words(f"setsid sleep {MARK} & sleep {MARK}")) as driver:
            self.eventually("the check to start", lambda: marked().count(f"sleep {MARK}") == 2)
            driver.kill()
        self.eventually("the check to end", lambda: not marked())
        self.assert_no_process_is_left()


class Evidence(Confined):
    def test_a_check_is_told_its_task_and_its_slot(self) -> None:
        reply = self.lyx(*self.run_words("echo $LYX_TASK $LYX_SLOT $(id -un)"))
        self.assert_landed_confined(reply)
        self.assertEqual({check["ran"]["output"].strip() for check in self.checks(reply)}, {"add 1 nobody"})

    def test_a_pass_that_ran_unconfined_does_not_count_once_confinement_is_required(self) -> None:
        (self.home / "outside").touch()
        self.set("evidence", "confinement=none")
        self.lyx(*self.run_words(f"test -e {self.home}/outside"), "--until", "Publish", code=4)
        self.set("evidence", "confinement=required")
        self.assertIn("it ran confined", str(self.lyx("run", "--task", "add", code=3)["findings"]))
        self.assertFalse((self.repo / "1.txt").exists())


class NotRoot(Confined):
    """lyx runs as another user. Where the sandbox has only one to give, that one goes by another id."""

    def start(self, *words: str) -> subprocess.Popen[str]:
        program = self.home / "lyx"
        if not program.exists():
            shutil.copy(LYX, program)
            self.sh("git", "config", "--global", "safe.directory", "*")
        become = "unshare --map-user=1234 --map-group=1234"
        if int(Path("/proc/self/uid_map").read_text().split()[2]) > 1234:
            self.sh("chown", "-R", "1234:1234", self.home)
            become = "setpriv --reuid=1234 --regid=1234 --clear-groups"
        command, pipe = [*become.split(), str(program), *words], subprocess.PIPE
        return subprocess.Popen(command, cwd=self.repo, env=self.env, stdout=pipe, stderr=pipe, text=True)

    def test_postgresql_runs_and_the_home_stays_closed_for_a_user_who_is_not_root(self) -> None:
        project = projects.pytest(self)
        self.commit(project.base)
        self.script('afterwards() { id -u >"$WORLD/uid"; }')
        self.assert_landed_confined(self.lyx(*self.run_words(f"! touch {self.home}/out && {project.verify}")))
        self.assertEqual((self.desk / "uid").read_text(), "1234\n")
        self.assertFalse((self.home / "out").exists())


if __name__ == "__main__":
    unittest.main(verbosity=2)
