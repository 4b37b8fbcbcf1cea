"""`lyx watch` through tmux, and `lyx ui` through headless Chromium, during live scripted runs."""

import http.server
import os
import shlex
import signal
import subprocess
import threading
import time
import unittest

from selenium.webdriver.common.keys import Keys

from harness.rig import LYX, processes_of
from harness.scene_rig import SceneRig
from harness.viewer_rig import ViewerRig

HELD = "on_implement() { echo 'At work.'; hold work; work; }; on_judge() { hold judge; approve; }"
MARKUP = "<img src=x onerror=document.title=42><b id=injected>"
ESCAPES = "\x1b]2;stolen\x07\x1b[2J\u202e"
SHOWN = "␛]2;stolen␇␛[2J[U+202E]"
# A title, a finding, a file's name and a file's content, each with markup and escape sequences.
HOSTILE = rf"""
on_implement() {{ printf '%s\n' 'in {MARKUP}{ESCAPES}' >'name {MARKUP}{ESCAPES}'; report; }}
on_judge() {{
    printf '%s\n' --- 'verdict: APPROVED' findings: \
        '  - {{key: k, severity: low, summary: "found {MARKUP}\e]2;stolen\a\e[2J\u202e"}}' --- >"$(output verdict)"
}}"""


class OtherSite(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response_only(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()


class RunRig(ViewerRig):
    def start_elevated(self) -> subprocess.Popen[str]:
        return self.start(*self.run_words(), "--risk", "elevated")

    def leave_waiting(self) -> None:
        self.finish(self.start_elevated(), code=3)

    def leave_hostile(self) -> None:
        self.script(HOSTILE)
        self.lyx(
            "run", f"title {MARKUP}{ESCAPES}", *self.run_words()[2:], "--slug", "add", "--risk", "elevated", code=3
        )

    def leave_asking(self) -> subprocess.Popen[str]:
        self.install_client()
        self.script('on_discuss() { [ "$CALL" = 1 ] || discussion; }')
        return self.start("run", "Add", "--verify", "true", "--interactive")

    def commit_by_hand(self) -> str:
        warp = self.status()["warp"]
        self.sh("sh", "-c", 'cd "$1" && echo more >more.txt && git add . && git commit --quiet -m More', "sh", warp)
        return self.sh("git", "-C", warp, "rev-parse", "--short=7", "HEAD^{tree}")

    def is_approved(self) -> bool:
        return any(it["name"] == "approval" and it["state"] == "met" for it in self.status()["obligations"])

    def assert_landed(self) -> None:
        self.assertEqual(self.status()["landed"], self.sh("git", "rev-parse", "main"))
        self.assertTrue((self.repo / "1.txt").exists())


class Watch(RunRig):
    def modes(self) -> str:
        return self.sh(*self.tmux, "display", "-p", "#{alternate_on} #{cursor_flag}")

    def console_id(self) -> int:
        return next(pid for pid, words in processes_of(self.home).items() if words == f"{LYX} watch ")

    def test_a_live_run_is_followed_approved_resumed_and_seen_to_land(self) -> None:
        self.script(HELD)
        self.watch()
        self.sees("There is no task yet.")
        driver = self.start_elevated()
        self.sees("add is running at Webster")
        self.press("2")
        self.assertRegex(self.sees("[Recipe]"), r"✓ Preflight(.|\n)*▶ Webster +execute")
        self.release("work")
        self.assertRegex(self.sees("▶ Webster-Bouncer"), r"✓ Webster +execute")
        self.release("judge")
        self.finish(driver, code=3)

        self.sees("1 needs you")
        self.sees("a approve")
        self.press("5")
        self.sees("+card 1")
        self.press("a")
        self.sees(f"tree {self.sh('git', '-C', self.status()['warp'], 'rev-parse', '--short=7', 'HEAD^{tree}')}")
        self.sees("y approves")
        self.press("y")
        self.sees("add is approved")
        self.assertTrue(self.is_approved())
        self.press("r", "1")
        self.sees("add is done: landed on main")
        self.sees("landed  add")
        self.assert_landed()
        self.press("q")
        self.sees("exit 0")

    def test_attach_pause_reject_and_retry(self) -> None:
        self.script(HELD)
        driver = self.start_elevated()
        self.watch()
        self.sees("t attach")
        self.press("6")
        self.sees("At work.")
        self.press("t")
        self.sees("Ctrl-] detaches")
        self.press("C-]")
        self.sees("p pause")
        self.press("p")
        self.sees("add will pause")
        self.release("work")
        self.finish(driver, code=4)
        self.release("judge")
        self.sees("r resume")
        self.press("r")

        self.sees("x reject")
        self.script('on_round() { echo "$CALL" >>1.txt; approve review; report; }; on_judge() { block wrong; }')
        self.press("x")
        self.sees("Reject add, because")
        self.sh(*self.tmux, "set-buffer", "q 違う\nway", ";", "paste-buffer", "-p")
        self.press("Enter")
        self.sees("add is rejected")
        self.press("r")
        self.sees("R retry")
        self.assertIn("q 違う way", (self.home / "prompts/round-1").read_text())
        self.press("2")
        self.assertRegex(self.sees("[Recipe]"), r"▶ Publish .* blocked +1 bounce")
        self.press("R")
        self.sees("add has new budgets")

    def test_a_question_is_answered(self) -> None:
        driver = self.leave_asking()
        self.watch()
        self.assertIn("Which way?", self.sees("i answer"))
        self.press("i", "To the left", "Enter")
        self.finish(driver)
        self.assertEqual((self.home / "prompts/discuss-2").read_text(), "The user answers: To the left\n")

    def test_a_document_is_shown_before_it_is_approved_and_never_while_there_is_no_room(self) -> None:
        rows = "{name: Plan, engine: Write, config: {document: plan}, on_done: Read}, {name: Read, engine: Approval, config: {subject: plan}}"
        (self.home / "recipe.yaml").write_text(f"rows: [{rows}]")
        self.lyx(*self.run_words(recipe=str(self.home / "recipe.yaml")), code=3)
        self.watch(80, 40)
        self.sees("Because they were missing.")
        self.sh(*self.tmux, "resize-window", "-x", "30", "-y", "6")
        self.sees("Too small")
        self.press("a", "y")
        self.sh(*self.tmux, "send-keys", "C-l")
        time.sleep(0.5)
        self.sh(*self.tmux, "resize-window", "-x", "80", "-y", "24")
        self.sees("a approve")
        self.assertEqual(self.status()["reason"], "the plan waits for your approval")
        self.press("a")
        self.sees("Approve the plan of add?")

    def test_a_tree_that_changes_under_the_question_is_not_approved(self) -> None:
        self.leave_waiting()
        self.watch()
        self.sees("a approve")
        self.press("a")
        self.sees("y approves")
        self.commit_by_hand()
        self.sees("2 files")
        self.press("y")
        self.sees("the task has changed since it was shown")
        self.assertFalse(self.is_approved())

    def test_markup_and_escape_sequences_stay_text(self) -> None:
        self.leave_hostile()
        self.watch(140, 40)
        self.sees(f"title {MARKUP}{SHOWN}")
        self.press("4")
        self.sees(f"found {MARKUP}{SHOWN}")
        self.press("5")
        self.assertIn(f"+in {MARKUP}{SHOWN}", self.sees(f"name {MARKUP}{SHOWN}"))
        self.assertNotEqual(self.sh(*self.tmux, "display", "-p", "#{pane_title}"), "stolen")

    def test_it_fits_each_size_with_wide_characters_and_needs_no_colour(self) -> None:
        self.lyx("board", "add", "日本語" * 30, "--slug", "wide")
        self.leave_waiting()
        self.watch(before="NO_COLOR=1")
        self.assertRegex(self.sees("a approve"), r"› waiting  add(.|\n)*[日本語]…")
        self.assertNotRegex(self.sh(*self.tmux, "capture-pane", "-p", "-e"), r"\x1b\[(\d+;)*[349][0-8][;m]")
        for columns, rows, text in [
            (30, 5, "Too small"),
            (40, 10, "q quit"),
            (200, 50, "日本語" * 7),
            (80, 24, "[Summary]"),
        ]:
            self.sh(*self.tmux, "resize-window", "-x", str(columns), "-y", str(rows))
            self.sees(text)
        self.press("?")
        self.assertIn("leave; the tasks go on", self.sees("any key closes this"))

    def test_the_terminal_is_given_back_however_it_ends(self) -> None:
        self.tmux = self.open_users_terminal("HISTFILE= bash --norc")
        endings: list[str | signal.Signals] = ["q", "C-c", signal.SIGTERM, signal.SIGHUP, "C-z"]
        for number, ending in enumerate(endings):
            self.press(f"clear; stty -g >../before; {shlex.quote(LYX)} watch; stty -g >../after-{number}", "Enter")
            self.sees("q quit")
            self.assertEqual(self.modes(), "1 0")
            if isinstance(ending, str):
                self.press(ending)
            else:
                os.kill(self.console_id(), ending)
            after, before = self.home / f"after-{number}", (self.home / "before").read_text()
            self.eventually(f"the terminal after {ending}", lambda: after.exists() and after.read_text() == before)
            self.eventually("the usual screen", lambda: self.modes() == "0 1")
        self.press("fg", "Enter")
        self.sees("q quit")

    def test_it_ends_with_its_terminal(self) -> None:
        self.tmux = self.open_users_terminal("sleep 600")
        self.sh(*self.tmux, "new-window", f"trap '' HUP; {shlex.quote(LYX)} watch; echo $? >../code")
        self.sees("q quit")
        self.sh(*self.tmux, "kill-window")
        code = self.home / "code"
        self.eventually("it to end", lambda: code.exists() and code.read_text())
        self.assertEqual(code.read_text(), "0\n")


class Ui(RunRig):
    def setUp(self) -> None:
        super().setUp()
        self.serve()
        self.open_browser()
        self.browser.get(self.url)

    def open_task(self) -> None:
        self.browser.get(f"{self.origin}/tasks/add")

    def test_a_live_run_is_followed_approved_resumed_and_seen_to_land_without_a_reload(self) -> None:
        self.script(HELD)
        self.reads("main", "There is no task yet.")
        self.assertNotIn("secret", self.browser.current_url)
        driver = self.start_elevated()
        self.reads("#task-add", "execute")
        self.click("#task-add a")
        self.reads(".node.current", "Webster, Webster: current")
        self.value("window.isSameLoad = true")
        self.click("#document-task summary")
        self.reads(".screen", "At work.")
        self.release("work")
        self.reads(".node.current", "Webster-Bouncer")
        self.release("judge")
        self.finish(driver, code=3)

        self.reads("#approve", self.sh("git", "-C", self.status()["warp"], "rev-parse", "--short=7", "HEAD^{tree}"))
        self.reads("#diff", "card 1")
        self.click("#approve button")
        self.reads("#said", "add is approved")
        self.assertTrue(self.is_approved())
        self.eventually("the other forms to go", lambda: not self.text_of("#approve"))
        self.click("#resume button")
        self.reads("#why", "add is done: landed on main")
        self.assert_landed()
        self.assertTrue(self.value("window.isSameLoad && document.getElementById('document-task').open"))
        self.assertEqual(self.browser_errors(), [])

        self.click("a[href$='implement']")
        self.reads("main", "Did it.")
        self.server.terminate()
        self.eventually("the notice", lambda: self.value("!document.getElementById('offline').hidden"))

    def test_a_question_is_answered_by_keyboard_and_what_is_typed_outlasts_updates(self) -> None:
        driver = self.leave_asking()
        self.reads("#task-add", "asking")
        self.open_task()
        for _ in range(10):
            if not self.value("document.activeElement.matches('textarea')"):
                self.type_keys([Keys.TAB])
        self.type_keys("Le")
        before = self.text_of("#why")
        self.eventually("an update", lambda: self.text_of("#why") != before)
        self.type_keys([*"ft", Keys.TAB, Keys.ENTER])
        self.finish(driver)
        self.assertEqual((self.home / "prompts/discuss-2").read_text(), "The user answers: Left\n")

    def test_an_approval_is_of_the_tree_that_the_page_first_showed(self) -> None:
        self.leave_waiting()
        self.open_task()
        tree = self.commit_by_hand()
        self.reads("#diff", "more.txt")
        self.click("#approve button")
        self.reads("#said", "the task has changed since it was shown")
        self.assertFalse(self.is_approved())
        self.reads("#approve", tree)

    def test_markup_and_escape_sequences_stay_text(self) -> None:
        self.leave_hostile()
        file = self.home / "report.html"
        file.write_text(self.sh(LYX, "report", "--html"))
        pages = {"/": ["title"], "/tasks/add": ["title", "found", "name", "in"], "/tasks/add/diff": ["name", "in"]}
        for address, places in [*((self.address_of(path), it) for path, it in pages.items()), (file.as_uri(), ["title"])]:
            self.browser.get(address)
            for place in places:
                self.assertIn(f"{place} {MARKUP}{SHOWN}", self.text_of("main"))
            self.assertEqual(self.value("document.querySelectorAll('img, #injected').length"), 0)
        self.assertEqual(self.browser_errors(), [])

    def test_another_site_can_neither_act_nor_read_and_a_page_without_the_secret_shows_nothing(self) -> None:
        self.leave_waiting()
        other = self.enterContext(http.server.ThreadingHTTPServer(("127.0.0.1", 0), OtherSite))
        threading.Thread(target=other.serve_forever, daemon=True).start()
        self.addCleanup(other.shutdown)
        self.browser.get(f"http://127.0.0.1:{other.server_port}/")
        record = self.lyx("loom", "log", "--task", "add")
        post = "{method: 'POST', mode: 'no-cors', body: JSON.stringify({deed: 'reject', text: 'No'})}"
        self.value(f"fetch('{self.origin}/api/tasks/add/deeds', {post}).catch(() => null)")
        self.assertEqual(self.value(f"fetch('{self.origin}/api/').then(it => it.text(), () => 'refused')"), "refused")
        self.assertEqual(self.lyx("loom", "log", "--task", "add"), record)

        self.browser.get(self.origin.replace("127.0.0.1", "localhost") + "/tasks/add")
        self.browser.find_element("id", "locked")
        self.assertNotIn("Approve", self.text_of("body"))
        # Where the browser has been given the secret, a bookmark works.
        self.browser.get(f"{self.origin}/tasks/add")
        self.reads("body", "Approve")


class Sizes(SceneRig):
    def test_every_page_fits_a_phone_and_the_end_of_a_long_diff_is_reached_in_both_views(self) -> None:
        self.task("csv-export", "Export " + "x" * 120)
        self.set_big_diff()
        self.serve()
        self.open_browser()
        backgrounds = set()
        for scheme in ["light", "dark"]:
            self.set_window(360, 700, scheme)
            for path in [
                "",
                "report",
                "stats",
                "tasks/csv-export",
                "tasks/big/steps/card-01-1-implement",
                "tasks/big/diff?page=99",
            ]:
                self.browser.get(self.address_of(f"/{path}"))
                self.assertEqual(self.value("document.documentElement.scrollWidth"), 360, path)
            backgrounds.add(self.value("getComputedStyle(document.body).backgroundColor"))
        self.assertEqual(len(backgrounds), 2)
        self.assertEqual(self.text_of(".file:last-of-type > :nth-last-child(2) b.name"), "rate_10000")

        self.watch()
        self.sees("a approve")
        self.press("5", "Enter")
        self.sees("+20000")
        self.press("G")
        self.sees("def rate_10000(amount):")


if __name__ == "__main__":
    unittest.main()
