"""Real tmux: as the host of agents, and as the terminal on which a person runs lyx."""

import os
import shlex
import signal
import unittest
from pathlib import Path

from harness.rig import AGENT, LYX, ScriptedRig, processes_of


class Terminal(ScriptedRig):
    def agents_tmux(self) -> list[str]:
        return ["tmux", "-S", self.lyx("reed", "list")["agents"][0]["tmux"]]

    def panes(self) -> list[str]:
        return self.sh(
            *self.agents_tmux(), "list-panes", "-a", "-F", "#{window_id} #{pane_width}x#{pane_height}"
        ).splitlines()

    def attaches_types_resizes_and_detaches(self, host: str, sizes: tuple[str, str]) -> None:
        """The user's terminal is itself a tmux pane."""
        (self.home / ".tmux.conf").write_text("set -g base-index 1\nset -g destroy-unattached on\n")
        self.lyx("config", "shuttle", "--set", f"host={host}")
        self.script("""
            converse() {
                echo "The $ROLE asks."; touch "$WORLD/$ROLE.reached"
                while read -r word </dev/tty && [ "$word" != enough ]; do echo "$word is $(stty size </dev/tty)" | tee -a "$WORLD/heard"; done
            }
            on_implement() { converse; work; }; on_judge() { converse; approve; }
        """)
        driver = self.start(*self.run_words())
        self.await_hold("implement")
        attach = shlex.join([LYX, "attach"])
        user = self.open_users_terminal(
            f"{attach}; echo detached $?; stty -a | grep -o ' echo '; read -r _; {attach} add"
        )
        self.await_screen(user, "The implement asks.")
        self.await_size(user, sizes[0])
        self.sh(*user, "resize-window", "-x", "80", "-y", "20")
        self.await_size(user, sizes[1])

        self.sh(*user, "send-keys", "C-]")
        self.assertRegex(self.await_screen(user, " echo"), r"add is running at Webster\s+detached 0")
        self.lyx("reed", "send", "unseen")
        self.eventually("the agent to hear it", lambda: "unseen" in self.heard())
        self.sh(*user, "send-keys", "Enter")
        self.await_screen(user, "unseen is")
        self.sh(*user, "send-keys", "enough", "Enter")
        self.await_screen(user, "The judge asks.")
        self.sh(*user, "send-keys", "enough", "Enter")
        self.assertIn("landed", self.finish(driver))
        self.assertIn("add is done", self.await_screen(user, "exit 0"))
        self.assertIn("unseen is", self.lyx("reed", "capture", "card-01-1-implement", "--task", "add")["screen"])

    def heard(self) -> str:
        return self.sh("sh", "-c", 'cat "$HOME/heard" || true')

    def await_size(self, user: list[str], size: str) -> None:
        self.eventually(size, lambda: self.sh(*user, "send-keys", "size", "Enter") or f"size is {size}" in self.heard())
        self.await_screen(user, f"size is {size}")

    def test_attach_in_tmux(self) -> None:
        self.attaches_types_resizes_and_detaches("tmux", ("25 100", "15 80"))

    def test_attach_on_the_keepers_own_terminal(self) -> None:
        self.attaches_types_resizes_and_detaches("pty", ("30 100", "20 80"))

    def test_an_attach_that_is_told_to_end_gives_the_terminal_back(self) -> None:
        self.script(r"""on_implement() { printf '\033[?25l\033[?1000hAt work.\n'; hold "$CALL"; echo >$CALL.txt; report; }""")
        user = self.open_users_terminal(f"while read -r _; do {shlex.quote(LYX)} attach; done")
        for call, host in enumerate(["tmux", "pty"], 1):
            self.lyx("config", "shuttle", "--set", f"host={host}")
            driver = self.start(*self.run_words(), "--slug", host)
            self.await_hold(str(call))
            self.sh(*user, "send-keys", "Enter")
            self.await_screen(user, "At work.")
            os.kill(
                next(pid for pid, words in processes_of(self.home).items() if words == f"{LYX} attach "), signal.SIGTERM
            )
            modes = [*user, "display", "-p", "#{alternate_on} #{cursor_flag} #{mouse_any_flag}"]
            self.eventually("the terminal to be as it was", lambda: self.sh(*modes) == "0 1 0")
            self.await_screen(user, f"{host} is running")
            self.release(str(call))
            self.finish(driver)

    def test_a_task_is_one_window_with_a_status_pane_and_no_dead_pane(self) -> None:
        self.script("on_implement() { hold work; work; }; on_judge() { hold judge; approve; }")
        driver = self.start(*self.run_words())
        self.await_hold("work")
        top = [*self.agents_tmux(), "capture-pane", "-p", "-t", "{top}"]
        self.eventually(
            "the status", lambda: "add is running at Webster\ncard-01-1-implement by command" in self.sh(*top)
        )
        self.release("work")
        self.await_hold("judge")
        self.eventually("two panes", lambda: self.panes() == ["@0 160x4", "@0 160x45"])
        self.eventually("the new status", lambda: "1 card done" in self.sh(*top))
        self.release("judge")
        self.finish(driver)
        self.assert_no_process_is_left()

    def test_each_lane_is_attached_to_by_its_number_and_no_server_outlives_the_run(self) -> None:
        self.script('on_implement() { echo "At card $CARD."; hold "$CARD"; work; }')
        driver = self.start(*self.run_words(recipe="loom"), "--lanes", "2")
        self.await_hold("1")
        self.await_hold("2")
        user = self.open_users_terminal(shlex.join([LYX, "attach", "--lane", "2"]))
        self.await_screen(user, "lane 1: card 1, lane 2: card 2")
        self.assertNotIn("At card 1.", self.await_screen(user, "At card 2."))
        self.release("1")
        self.release("2")
        self.assertIn("landed", self.finish(driver))
        self.assertIn("add is done", self.await_screen(user, "exit 0"))
        self.eventually("tmux to end", lambda: not any("/tmp/lyx-" in it for it in processes_of(self.home).values()))

    def test_the_configured_host_is_the_one_in_use(self) -> None:
        self.script("""on_implement() {
            if [ -t 1 ]; then kind=terminal; else kind=headless; fi
            echo $kind >"$CALL.txt"; hold "$CALL"; report
        }""")
        found = []
        for call, host in enumerate(["auto", "tmux", "pty", "headless"], 1):
            self.lyx("config", "shuttle", "--set", f"host={host}")
            driver = self.start(*self.run_words(), "--slug", host)
            self.await_hold(str(call))
            has_tmux = any(words.startswith("tmux") or "/tmux " in words for words in processes_of(self.home).values())
            self.release(str(call))
            self.finish(driver)
            self.assert_no_process_is_left()
            found.append("tmux" if has_tmux else self.sh("cat", f"{call}.txt"))
        self.assertEqual(found, ["tmux", "tmux", "terminal", "headless"])

    def test_an_agent_has_a_terminal_of_its_own_and_so_outlives_tmux(self) -> None:
        self.script('on_implement() { hold work; stty size </dev/tty >1.txt; report; }')
        driver = self.start(*self.run_words())
        self.await_hold("work")
        self.sh(*self.agents_tmux(), "kill-server")
        self.release("work")
        self.finish(driver)
        self.assertEqual(self.calls(), ["implement", "judge"])
        self.assert_no_process_is_left()

    def test_under_interactive_the_user_answers_on_the_runs_own_terminal(self) -> None:
        (self.home / "bin").mkdir()
        (self.home / "bin/claude").write_text("#!/bin/sh\n" + AGENT.with_name("client.sh").read_text())
        (self.home / "bin/claude").chmod(0o755)
        self.env["PATH"] = f"{self.home}/bin:{self.env['PATH']}"
        self.script('on_discuss() { [ "$CALL" = 1 ] || discussion; }')
        user = self.open_users_terminal(shlex.join([LYX, "run", "Add", "--verify", "true", "--interactive"]))
        self.assertRegex(self.await_screen(user, "\n>"), r"The agent asks:\nWhich way\?\n")
        self.sh(*user, "send-keys", "To the left", "Enter")
        self.await_screen(user, "exit 0")
        self.assertEqual((self.home / "prompts/discuss-2").read_text(), "The user answers: To the left\n")

    def test_a_grandchild_in_its_own_session_neither_stalls_a_step_nor_outlives_it(self) -> None:
        grandchild = "setsid env -u LYX_OWNER sh -c 'trap \"\" HUP TERM; sleep 600' &"
        self.script(f"work() {{ echo >$CALL.txt; report; }}; afterwards() {{ {grandchild} }}")
        for number, host in enumerate(["tmux", "pty", "headless"]):
            self.lyx("config", "shuttle", "--set", f"host={host}")
            self.lyx(*self.run_words(), "--slug", f"task-{number}")
            self.assert_no_process_is_left()

    def test_on_a_terminal_a_run_shows_its_rows_and_ctrl_c_pauses_it(self) -> None:
        self.script("on_implement() { hold work; work; }")
        user = self.open_users_terminal(shlex.join([LYX, *self.run_words()]))
        screen = self.await_screen(user, "implementing card 1")
        self.assertRegex(screen, r"✓ Preflight .*\n✓ Loom-Preflight .*\n✓ Batchifier ")
        self.assertRegex(screen, r"Webster \(3 rows done\) implementing card 1 +00:00:\d\d")

        self.sh(*user, "send-keys", "C-c")
        self.await_screen(user, "Ctrl-C again")
        self.release("work")
        screen = self.await_screen(user, "exit 4")
        self.assertIn("add is paused at Webster-Bouncer", screen)
        self.assertIn("hint: lyx run --task add", screen)
        self.assertNotIn('"ok"', screen)

    def test_a_second_ctrl_c_stops_the_agent_at_once(self) -> None:
        self.script("on_implement() { hold work; }")
        user = self.open_users_terminal(shlex.join([LYX, *self.run_words()]))
        self.await_hold("work")
        self.sh(*user, "send-keys", "C-c")
        self.await_screen(user, "Ctrl-C again")
        self.sh(*user, "send-keys", "C-c")
        self.await_screen(user, "exit 4")
        self.assertFalse(Path("/proc", (self.home / "work.pid").read_text().strip()).exists())


if __name__ == "__main__":
    unittest.main(verbosity=2)
