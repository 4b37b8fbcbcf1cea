"""Real tmux: as the host of agents, and as the terminal on which a person runs lyx."""

import shlex
import unittest
from pathlib import Path

from bench import LYX, ScriptedBench


class Terminal(ScriptedBench):
    def agents_tmux(self) -> list[str]:
        return shlex.split(self.lyx("loom", "status", "--task", "add")["step"]["attach"])[:-1]

    def open_users_terminal(self, command: str) -> list[str]:
        tmux = ["tmux", "-u", "-f", "/dev/null", "-S", str(self.home / "user.tmux")]
        self.sh(*tmux, "new-session", "-d", "-x", "100", "-y", "30", f"trap : INT; {command}; echo exit $?; sleep 600")
        self.addCleanup(self.sh, *tmux, "kill-server")
        return tmux

    def await_screen(self, tmux: list[str], text: str) -> str:
        self.eventually(repr(text), lambda: text in self.sh(*tmux, "capture-pane", "-p", "-J"))
        return self.sh(*tmux, "capture-pane", "-p", "-J")

    def test_auto_hosts_the_agent_in_tmux_where_an_operator_can_attach_and_type(self) -> None:
        (self.home / ".tmux.conf").write_text("set -g base-index 1\nset -g destroy-unattached on\n")
        self.script('on_implement() { echo Your word?; touch "$WORLD/ask.reached"; head -n 1 /dev/tty >1.txt; report; }')
        driver = self.start(*self.run_words())
        self.await_hold("ask")
        user = self.open_users_terminal(f"TMUX= {shlex.join(self.agents_tmux())} attach")
        self.await_screen(user, "Your word?")
        self.sh(*user, "send-keys", "typed", "Enter")
        self.finish(driver)
        self.assertEqual((self.repo / "1.txt").read_text(), "typed\n")

    def test_a_grandchild_in_its_own_session_neither_stalls_a_step_nor_outlives_it(self) -> None:
        self.script("afterwards() { setsid env -u LYX_OWNER sh -c 'trap \"\" HUP TERM; sleep 600' & }")
        for number, host in enumerate(["tmux", "pty", "headless"]):
            self.lyx("config", "shuttle", "--set", f"host={host}")
            self.lyx(*self.run_words(), "--slug", f"task-{number}")
            self.assert_no_process_is_left()

    def test_killing_the_tmux_server_is_the_agents_death_and_it_is_run_again(self) -> None:
        self.script('on_implement() { if [ "$CALL" = 1 ]; then hold work; fi; work; }')
        driver = self.start(*self.run_words())
        self.await_hold("work")
        self.sh(*self.agents_tmux(), "kill-server")
        self.assertIn("landed", self.finish(driver))
        self.assertIn("the agent died", (self.home / "prompts/implement-2").read_text())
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
