"""`contract verify` through real test runners: what passed is not run again, and what is broken never passes."""

import json
import os
import shutil
import time
import unittest
from pathlib import Path
from collections.abc import Iterator
from contextlib import contextmanager

from harness import projects, runner_samples
from harness.paths import SAMPLES
from harness.rig import Rig
from harness.runner_samples import Edit, Sample

SOUND = ["rate", "total", "label", "count"]
UNPROVEN = ["skipped", "missing", "partly"]
LONG_AGO = time.time() - 86400


class Shop(Rig):
    def open(self, sample: Sample) -> None:
        self.sample = sample
        self.tax, self.cart = (sample.impls[name].partition("::")[0] for name in ("rate", "total"))
        self.wrong_rate = Edit(self.tax, "return 20", "return 21")
        self.wrong_helper = Edit(sample.helper, "return 100", "return 200")
        self.wrong_data = Edit(sample.data, "tea", "tee")
        shutil.copytree(SAMPLES / sample.folder, self.repo, dirs_exist_ok=True)
        sample.install(self)
        self.commit_project()

        tests = {name: [test] for name, test in sample.tests.items()}
        tests["partly"] = tests["count"] + tests["skipped"]
        for name in tests:
            deps, impl = ["rate"] if name == "total" else [], sample.impls.get(name, sample.impls["count"])
            contract = {"name": name, "signature": f"{name}()", "deps": deps, "tests": tests[name], "impl": impl}
            projects.write(self.home / "contracts", {f"{name}.yaml": json.dumps(contract)})
        self.lyx("contract", "import", str(self.home / "contracts"))
        if sample.config:
            projects.write(self.home / f"{self.project}-hub/_board/config", {"runners.yaml": sample.config})

    @contextmanager
    def edited(self, *edits: Edit, backdated: bool = False) -> Iterator[None]:
        originals = {edit.file: (self.repo / edit.file).read_text() for edit in edits}
        try:
            for edit in edits:
                path = self.repo / edit.file
                self.assertIn(edit.old, path.read_text())
                path.write_text(path.read_text().replace(edit.old, edit.new))
                if backdated:
                    os.utime(path, (LONG_AGO, LONG_AGO))
            yield
        finally:
            projects.write(self.repo, originals)

    def expect(self, statuses: dict[str, str], starts: int) -> dict[str, str]:
        """Each status is a pattern, and `starts` is how often the runner is started. Returns the summaries."""
        log = self.home / "starts"
        log.write_text("")
        with self.start("contract", "verify", *statuses) as lyx:
            reply = self.finish(lyx, code=0 if all("pass" in it for it in statuses.values()) else 1)
        self.assertIn("results", reply)
        found = {result["name"]: result["status"] for result in reply["results"]}
        said = f"\n{json.dumps(reply, indent=1)}\nstarts:\n{log.read_text()}"
        self.assertEqual(found.keys(), statuses.keys(), said)
        for name, status in statuses.items():
            self.assertRegex(found[name], f"^({status})$", name + said)
        self.assertEqual(len(log.read_text().splitlines()), starts, said)
        return {result["name"]: result.get("summary", "") for result in reply["results"]}

    def expect_all(self, status: str, starts: int) -> None:
        self.expect(dict.fromkeys(SOUND, status), starts)

    def expect_failures(self, *names: str) -> dict[str, str]:
        return self.expect(dict.fromkeys(SOUND, "pass|cached-pass") | dict.fromkeys(names, "fail"), starts=1)


class Runners(Shop):
    def assert_never_falsely_green(self, sample: Sample) -> None:
        self.open(sample)
        self.expect_all("pass", starts=1)
        for step in [
            self.nothing_changes,
            self.comments_and_formatting_change,
            self.what_the_tests_reach_breaks,
            self.some_are_skipped_or_missing,
            self.nothing_compiles,
            self.the_lock_file_changes,
            self.the_data_file_is_gone_but_not_from_the_build,
            self.broken_files_look_older_than_the_build,
            self.nothing_changes,
        ]:
            with self.subTest(step.__name__):
                step()
        self.assertEqual(self.sh("git", "status", "--porcelain"), "")

    def nothing_changes(self) -> None:
        self.expect_all("cached-pass", starts=0)

    def comments_and_formatting_change(self) -> None:
        changes = [("{ return", "{\n\t// One comment.\n\t/* And another. */\n\n\treturn"), (" }\n", "\n}\n")]
        with self.edited(*(Edit(file, *change) for file in (self.tax, self.sample.helper) for change in changes)):
            self.expect_all("cached-pass", starts=0)

    def what_the_tests_reach_breaks(self) -> None:
        cases = {self.wrong_rate: ["rate", "total"], self.wrong_helper: ["total"], self.wrong_data: ["label"]}
        for edit, broken in cases.items():
            with self.subTest(edit.file), self.edited(edit):
                self.expect_failures(*broken)
                summaries = self.expect_failures(*broken)
                # Each failure tells of the value that its test expected.
                self.assertRegex(summaries[broken[-1]], "120|tea!")
            self.expect_all("cached-pass", starts=0)

    def some_are_skipped_or_missing(self) -> None:
        # The edit makes a miss of `count`, which then shares its process with them.
        with self.edited(Edit(self.cart, "pairs * 2", "2 * pairs")):
            unproven = dict.fromkeys(UNPROVEN, "error")
            self.expect(dict.fromkeys(SOUND, "pass|cached-pass") | {"count": "pass"} | unproven, starts=1)
            self.expect({"count": "cached-pass"} | unproven, starts=1)

    def nothing_compiles(self) -> None:
        with self.edited(Edit(self.tax, "return 20", "return 20 * / 1")):
            self.expect_all("fail|error", starts=1)

    def the_lock_file_changes(self) -> None:
        with self.edited(self.sample.lock):
            self.expect_all("pass", starts=1)

    def the_data_file_is_gone_but_not_from_the_build(self) -> None:
        with self.edited(self.wrong_data):
            (self.repo / self.sample.data).unlink()
            self.expect({"label": "fail|error"}, starts=1)

    def broken_files_look_older_than_the_build(self) -> None:
        with self.edited(Edit(self.cart, "pairs * 2", "pairs + pairs")):
            self.expect_all("pass", starts=1)
            with self.edited(self.wrong_rate, self.wrong_data, backdated=True):
                self.expect_failures("rate", "total", "label")
            if self.sample.build:
                # The files are as lyx last saw them, but the build is not.
                self.sh(*self.sample.build.split())
                with self.edited(self.wrong_rate, self.wrong_data, backdated=True):
                    self.expect_failures("rate", "total", "label")

    def test_cargo(self) -> None:
        self.assert_never_falsely_green(runner_samples.CARGO)

    def test_go(self) -> None:
        self.assert_never_falsely_green(runner_samples.GO)

    def test_vitest(self) -> None:
        self.assert_never_falsely_green(runner_samples.VITEST)

    def test_jest(self) -> None:
        self.assert_never_falsely_green(runner_samples.JEST)

    def test_maven(self) -> None:
        self.assert_never_falsely_green(runner_samples.MAVEN)

    def test_dotnet(self) -> None:
        self.assert_never_falsely_green(runner_samples.DOTNET)

    def test_a_runner_from_the_config(self) -> None:
        self.assert_never_falsely_green(runner_samples.CONFIGURED)


class Mishaps(Shop):
    def test_an_unhandled_rejection_is_no_pass_though_another_failure_explains_vitests_exit_code(self) -> None:
        self.open(runner_samples.VITEST)
        rejection = Edit(self.cart, "return pairs", 'Promise.reject(new Error("late")); return pairs')
        with self.edited(rejection, self.wrong_data):
            self.expect({"count": "fail|error", "label": "fail|error"}, starts=1)

    def test_a_cargo_test_whose_child_prints_into_the_report_passes(self) -> None:
        self.open(runner_samples.CARGO)
        for threads in "12":
            self.env["RUST_TEST_THREADS"] = threads
            child = f'std::process::Command::new("printf").arg("{threads}").status().unwrap(); return'
            with self.subTest(threads=threads), self.edited(Edit(self.sample.helper, "return", child)):
                self.expect({"total": "pass"}, starts=1)

    def test_a_target_folder_that_worktrees_share_gives_no_false_pass(self) -> None:
        self.open(runner_samples.CARGO)
        self.env["CARGO_TARGET_DIR"] = str(self.home / "target")
        cart = Path(self.lyx("fabric", "add", "task")["warp"]) / self.cart
        cart.write_text(cart.read_text().replace("pairs * 2", "pairs * 3"))
        self.lyx("contract", "verify", "count")
        self.assertEqual(
            self.lyx("contract", "verify", "count", "--task", "task", code=1)["results"][0]["status"], "fail"
        )

    def test_a_comment_counts_for_a_test_that_reads_the_sources(self) -> None:
        self.open(runner_samples.CARGO)
        scan = 'assert!(!include_str!("lib.rs").contains(concat!("TO", "DO"))); pairs * 2'
        with self.edited(Edit(self.cart, "pairs * 2", scan)):
            self.expect({"count": "pass"}, starts=1)
            with self.edited(Edit(self.cart, "pairs * 2", "pairs * 2 /* TODO */")):
                self.expect({"count": "fail"}, starts=1)


class Confined(Shop):
    def test_cargo_runs_confined_and_a_pass_from_outside_does_not_count(self) -> None:
        self.open(runner_samples.CARGO)
        (self.home / "outside").touch()
        reach = f'assert!(std::path::Path::new("{self.home}/outside").exists()); pairs * 2'
        with self.edited(Edit(self.cart, "pairs * 2", reach)):
            self.expect_all("pass", starts=1)
            self.lyx("config", "evidence", "--set", "confinement=required")
            self.open_to_programs()
            # A confined script could not write its count.
            (self.home / "bin/cargo").unlink()
            self.expect(dict.fromkeys(SOUND, "pass") | {"count": "fail"}, starts=0)
        self.expect_all("pass", starts=0)
        self.expect_all("cached-pass", starts=0)
        with self.edited(self.wrong_rate, backdated=True):
            self.expect({"rate": "fail", "total": "fail", "count": "pass|cached-pass"}, starts=0)


if __name__ == "__main__":
    unittest.main(verbosity=2)
