"""Three workers drain one board through a real Temporal server, while machines, servers and remotes fail."""

import base64
import json
import re
import signal
import time
import unittest
from itertools import islice
from pathlib import Path

from harness.fleet_rig import (
    CLAIM_SECONDS,
    FLEET_LYX,
    TEMPORAL,
    TEMPORAL_PORT,
    VERIFY,
    WORKERS,
    FleetRig,
    Step,
    is_listening,
)
from harness.rig import AGENT, PATIENCE_SECONDS, processes_of

TASKS = 30


class ThirtyTasks(FleetRig):
    """In five layers of six. In each, two pairs want the same port."""

    def setUp(self) -> None:
        super().setUp()
        self.unlisted = iter(range(TASKS))
        self.start_fleet()

    def add_tasks(self, count: int) -> None:
        for number in islice(self.unlisted, count):
            after = [f"t{earlier:02}" for earlier in {number - 6, number - 6 - number % 2} if earlier >= 0]
            self.add(f"t{number:02}", port=1 + number - (number % 3 == 1), after=after)

    def test_each_lands_once_though_the_drain_is_started_twice(self) -> None:
        self.add_tasks(TASKS)
        # These two want one port. Both begin before either lands, so one's merge is sure to fail its check.
        rivals = ["t00", "t01"]
        for task in rivals:
            (self.home / f"{task}.holds").touch()
        self.launch()
        follower = self.start("fleet", "run", *self.flags)
        for task in rivals:
            self.await_hold(task)
        for task in rivals:
            self.release(task)
        self.await_landings(TASKS)
        self.assertEqual({it["status"] for it in self.finish(follower)["tasks"]}, {"done"})
        self.assert_each_landed_once_and_verified()
        self.assertEqual([step.role for step in self.steps()].count("implement"), TASKS)
        self.assertEqual({step.worker for step in self.steps()}, set(WORKERS))
        self.assertIn("recover", {step.role for step in self.steps()}, "no merge has failed its check")
        self.assert_histories_are_short_and_tell_nothing()
        worktrees = [self.home / name / "hub" / f"t{number:02}" for name in WORKERS for number in range(TASKS)]
        self.eventually("the workers to clear up", lambda: not any(map(Path.exists, worktrees)))

    def assert_histories_are_short_and_tell_nothing(self) -> None:
        flows = json.loads(self.sh(TEMPORAL, "workflow", "list", "--output", "json"))
        self.assertEqual(len({it["execution"]["workflowId"] for it in flows}), TASKS + 1)
        said = ""
        for flow in (it["execution"] for it in flows):
            history = self.sh(TEMPORAL, "workflow", "show", "-w", flow["workflowId"], "-r", flow["runId"], "-o", "json")
            self.assertLess(len(json.loads(history)["events"]), 250)
            payloads = re.findall(r'"data":\s*"([^"]*)"', history)
            said += history + "".join(base64.b64decode(it).decode(errors="replace") for it in payloads)
        self.assertIn('"slug":"t29"', said)
        for secret in ["Secret work", VERIFY, "agent.sh", "tasks/t", self.weft, str(self.home)]:
            self.assertNotIn(secret, said)

    def test_each_lands_once_through_every_failure(self) -> None:
        self.add_tasks(2)
        for point in ["judge", "pre-receive", "post-receive"]:
            self.kill_a_worker_at(point)
        for point in ["implement", "pre-receive"]:
            self.freeze_a_worker_at(point)

        self.catch("implement")
        self.kill_machine("temporal")
        self.release("implement")
        time.sleep(CLAIM_SECONDS)
        self.start_temporal()

        self.catch("judge")
        self.stop_git()
        self.release("judge")
        time.sleep(CLAIM_SECONDS * 1.5)
        self.assertLess(len(self.landed()), TASKS)
        self.start_git()
        self.assert_each_landed_once_and_verified()

    def catch(self, point: str) -> Step:
        """Each failure gets four more tasks, so that the board is not drained before the last."""
        self.set_trap(point)
        self.add_tasks(4)
        self.launch()
        return self.await_trap(point)

    def kill_a_worker_at(self, point: str) -> None:
        caught = self.catch(point)
        self.kill_machine(caught.worker)
        self.release(point)
        # Nothing but Temporal gives the task to another.
        self.eventually(f"{caught.task} to be done", lambda: self.status(caught.task)["status"] == "done")
        self.assertEqual(self.roles(caught.task).count("implement"), 1)
        self.start_worker(caught.worker)

    def freeze_a_worker_at(self, point: str) -> None:
        """It wakes once another worker has gone on with its task."""
        caught = self.catch(point)
        self.signal_machine(caught.worker, signal.SIGSTOP)
        self.eventually(f"{caught.task} to land elsewhere", lambda: caught.task in self.landed())
        self.release(point)
        self.signal_machine(caught.worker, signal.SIGCONT)


class Steering(FleetRig):
    def install_client(self) -> None:
        client = self.home / "bin/claude"
        client.parent.mkdir()
        client.write_text(f"#!/bin/sh\n{AGENT.with_name('client.sh').read_text()}")
        client.chmod(0o755)

    def test_on_sigterm_a_worker_hands_its_task_back_and_no_step_is_repeated(self) -> None:
        self.add("one")
        self.start_fleet()
        self.set_trap("implement")
        self.launch()
        first = self.await_trap("implement").worker
        self.assertEqual(self.status("one")["worker"], first)
        self.assertEqual(self.lyx("status")["tasks"][0]["worker"], first)
        self.assertIn(f"the worker {first}", self.sh(FLEET_LYX, "status", "--human"))
        self.await_screen(self.open_users_terminal(f"{FLEET_LYX} watch", columns=140), f"the worker {first}")
        self.children[first].terminate()
        self.eventually("its pause", lambda: list(self.home.glob(f"{first}/hub/_scratch/one/requests/pause")))
        self.release("implement")
        self.assertEqual(self.children[first].wait(PATIENCE_SECONDS), 0)
        self.assert_each_landed_once_and_verified()
        self.assertEqual(
            [(it.role, it.worker == first) for it in self.steps()], [("implement", True), ("judge", False)]
        )

    def test_a_task_whose_worker_is_killed_repeats_only_the_row_in_progress(self) -> None:
        self.add("one")
        self.start_fleet()
        self.set_trap("judge")
        self.launch()
        self.kill_machine(first := self.await_trap("judge").worker)
        self.assert_each_landed_once_and_verified()
        steps = [(it.role, it.worker == first) for it in self.steps()]
        self.assertEqual(steps, [("implement", True), ("judge", True), ("judge", False)])

    def test_a_waiting_task_holds_no_worker_and_lands_when_another_clone_approves(self) -> None:
        self.add("risky", "--risk", "elevated", "--priority", "urgent")
        self.add("plain")
        self.add("later", after=["risky"])
        self.start_fleet(["ada"])
        self.lyx("fleet", "run", *self.flags, code=3)
        self.assertEqual(self.landed(), ["plain"])
        self.assertEqual([self.status("risky")[it] for it in ("status", "phase")], ["waiting", "stopped"])
        read = self.status("risky")["hints"][0].removeprefix("read it: ").replace("lyx ", f"{FLEET_LYX} ")
        self.assertIn("tasks/risky", self.sh("sh", "-c", read))
        self.kill_machine("ada")
        self.start_worker("bo")
        laptop = self.lyx("fabric", "clone", self.weft, "--into", str(self.home / "laptop"))["warp"]
        self.lyx("-C", laptop, "loom", "approve", "--task", "risky")
        self.assert_each_landed_once_and_verified()
        self.assertEqual(self.roles("risky").count("implement"), 1)

    def test_a_task_with_a_question_goes_on_after_its_answer(self) -> None:
        self.add("one")
        self.install_client()
        asks = 'on_implement() { ! grep -q Leftwards "$WORLD/prompts/implement-$CALL" || { begin && take_port 1; }; }'
        self.script(f"{(self.home / 'script.sh').read_text()}\n{asks}\n")
        self.lyx("config", "shuttle", "--set", "answer=200ms")
        self.lyx("run", "--task", "one", "--recipe", "quick", "--verify", VERIFY, "--interactive", code=3)
        self.start_fleet(["ada"])
        self.lyx("fleet", "run", code=3)
        self.lyx("loom", "answer", "Leftwards", "--task", "one")
        self.assert_each_landed_once_and_verified()
        self.assertEqual([(it.role, it.worker) for it in self.steps()], [("implement", "ada"), ("judge", "ada")])

    def test_a_blocked_task_goes_on_after_a_retry(self) -> None:
        self.add("one")
        script = (self.home / "script.sh").read_text()
        self.script(f"{script}\non_implement() {{ report stuck; }}\non_recover() {{ report stuck; }}\n")
        self.start_fleet(["ada"])
        self.lyx("fleet", "run", *self.flags, code=3)
        self.script(script)
        self.lyx("loom", "retry", "--task", "one")
        self.assert_each_landed_once_and_verified()

    def test_a_red_base_stops_one_task_and_all_go_on_once_it_is_mended(self) -> None:
        for task in ("one", "two", "three"):
            self.add(task)
        check = (self.repo / "check.sh").read_text()
        self.push_check("exit 1\n")
        self.start_fleet()
        stopped = self.lyx("fleet", "run", *self.flags, code=3)["tasks"]
        self.assertCountEqual([it["status"] for it in stopped], ["blocked", "held", "held"])
        self.push_check(check)
        self.assert_each_landed_once_and_verified()

    def push_check(self, text: str) -> None:
        (self.repo / "check.sh").write_text(text)
        self.sh("git", "commit", "--quiet", "--all", "--message", "Change the check")
        self.sh("git", "push", "--quiet", "origin", "main")
        self.first_commit = self.sh("git", "rev-parse", "HEAD")

    def test_a_task_waits_for_a_worker_with_its_labels(self) -> None:
        self.add("heavy", "--needs", "GPU, rust")
        self.add("plain")
        self.start_fleet([])
        self.start_worker("ada", "--label", "rust")
        self.launch()
        self.await_landings(1)
        self.assertEqual(self.status("heavy")["reason"], "it waits for a worker with gpu, rust")
        self.start_worker("bo", "--label", "rust,gpu", "--label", "big")
        self.assert_each_landed_once_and_verified()
        self.assertEqual({it.worker for it in self.steps("heavy")}, {"bo"})

    def test_a_task_that_is_queued_waits_for_a_dependency_that_it_is_given_then(self) -> None:
        self.add("first", "--needs", "gpu")
        self.add("second", "--needs", "rust")
        self.start_fleet(["ada"])
        self.launch()
        self.eventually("it to be queued", lambda: self.status("second")["phase"] == "due")
        self.lyx("board", "edit", "second", "--after", "first")
        queued = [TEMPORAL, "workflow", "list", "--query", "ExecutionStatus='Running'"]
        self.eventually("it to be called off", lambda: "task/second" not in self.sh(*queued))
        self.start_worker("bo", "--label", "rust,gpu")
        self.assert_each_landed_once_and_verified()
        self.assertEqual(self.landed(), ["first", "second"])

    def test_a_task_that_cannot_be_started_says_why_and_the_next_run_tries_it_again(self) -> None:
        self.add("one")
        self.start_fleet(["ada"])
        self.sh("git", "commit", "--quiet", "--allow-empty", "--message", "More")
        self.sh("git", "push", "--quiet", "origin", "main")
        self.first_commit = self.sh("git", "rev-parse", "HEAD")
        (lock := self.home / "ada/hub/project/.git/refs/heads/main.lock").touch()
        reason = self.lyx("fleet", "run", *self.flags, code=1)["tasks"][0]["reason"]
        self.assertRegex(reason, "(?s)the worker ada cannot start it.*main.lock")
        lock.unlink()
        self.lyx("fleet", "run")
        self.assert_each_landed_once_and_verified()

    def test_a_step_that_outlasts_temporals_absence_goes_on_on_its_worker(self) -> None:
        self.add("one")
        self.start_fleet([])
        self.start_worker("ada", "-j", "2")
        self.set_trap("implement")
        self.launch()
        self.await_trap("implement")
        self.kill_machine("temporal")
        time.sleep(CLAIM_SECONDS)
        self.start_temporal()
        self.eventually("a second turn", lambda: self.log_of("ada").count("one: taken") > 1)
        self.eventually("the first to be called off", (self.home / "ada/hub/_scratch/one/requests/pause").exists)
        self.release("implement")
        self.assert_each_landed_once_and_verified()
        self.assertEqual(self.roles("one"), ["implement", "judge"])

    def test_pause_waits_for_the_step_and_cancel_does_not(self) -> None:
        self.add("one")
        self.add("two", after=["one"])
        self.start_fleet(["ada"])
        self.set_trap("implement")
        self.launch()
        self.await_trap("implement")
        self.assertEqual(self.lyx("fleet", "pause")["held"], ["one"])
        self.eventually("its pause", (self.home / "ada/hub/_scratch/one/requests/pause").exists)
        self.release("implement")
        self.eventually("the task to pause", lambda: self.status("one")["status"] == "paused")
        self.assertEqual(self.roles("one"), ["implement"])

        self.set_trap("judge")
        self.launch()
        self.await_trap("judge")
        self.lyx("fleet", "cancel", "one")
        self.eventually("the task to stop", lambda: self.status("one")["status"] == "paused")
        self.assertNotIn("agent.sh", " ".join(processes_of(self.home / "ada").values()))
        self.launch()
        self.assert_each_landed_once_and_verified()
        self.assertEqual(self.roles("one"), ["implement", "judge", "judge"])

    def test_a_usage_limit_holds_for_every_worker_and_keeps_none(self) -> None:
        seconds = 15
        self.lyx("config", "shuttle", "--set", f"backoff={seconds}s")
        self.add("one")
        (self.home / "one.limited").touch()
        self.start_fleet(["ada"])
        self.launch("--watch")
        self.eventually("the limit", lambda: self.status("one")["phase"] == "limited")
        self.children["ada"].terminate()
        self.assertEqual(self.children["ada"].wait(PATIENCE_SECONDS), 0)
        self.add("two")
        self.start_worker("bo")
        self.eventually("the other to wait too", lambda: self.status("two")["phase"] == "limited")
        self.await_landings(2)
        met, *others = self.steps()
        self.assertGreaterEqual(min(it.began for it in others) - met.began, seconds)

    def test_the_spend_cap_counts_every_worker(self) -> None:
        """Each call costs $5, and so each task $10."""
        self.install_client()
        self.start_fleet([])
        for slug, earlier in zip(WORKERS, [[], ["ada"], ["bo"]]):
            self.add(slug, "--needs", slug, after=earlier)
            self.start_worker(slug, "--label", slug)
        run = self.lyx("fleet", "run", "--recipe", "quick", "--verify", VERIFY, "--spend", "12", code=4)
        self.assertIn("the cap is $12.00", run["stopped"])
        self.assertNotIn("cy", self.landed())

    def test_dev_runs_a_server_and_workers_and_ends_them(self) -> None:
        self.add("one")
        self.assertIn("temporalio-cli", str(self.lyx("fleet", "dev", code=1)["hints"]))
        self.assertIn("lyx fleet dev", str(self.lyx("fleet", "status", code=1)["hints"]))
        self.env["PATH"] += f":{Path(TEMPORAL).parent}"
        terminal = self.open_users_terminal(f"{FLEET_LYX} fleet dev --port {TEMPORAL_PORT}")
        self.await_screen(terminal, "in another terminal")
        self.lyx("fleet", "run", *self.flags)
        self.assert_each_landed_once_and_verified()
        self.sh(*terminal, "send-keys", "C-c")
        self.await_screen(terminal, "exit 0")
        self.assertFalse(is_listening(TEMPORAL_PORT))
        self.assertNotIn("fleet worker", " ".join(processes_of(self.home).values()))


if __name__ == "__main__":
    unittest.main(verbosity=2)
