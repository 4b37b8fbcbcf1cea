"""Pictures of the console, the web view and the report.

`sandbox/run pictures Readme` makes those in docs/pictures. `sandbox/run pictures Survey` makes one of every view, with
hubs from empty to crowded, in target/sandbox/pictures, for a person to look through.
"""

import io
import os
import shlex
import time
import unittest
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import TerminalTheme
from rich.text import Text

from harness.paths import PROJECT
from harness.rig import LYX
from harness.scene_rig import SceneRig

DARK = TerminalTheme(
    (16, 20, 25),
    (226, 231, 238),
    [(16, 20, 25), (255, 133, 128), (91, 208, 122), (233, 185, 73)]
    + [(109, 176, 255), (201, 162, 255), (98, 200, 230), (226, 231, 238)],
)
TERMINAL_PAGE = """<meta charset="utf-8"><body style="margin: 0; background: {background}; color: {foreground}">
<pre style="display: inline-block; margin: 0; padding: 14px; font: 14px/1.25 'DejaVu Sans Mono'">{code}</pre>"""


class PictureRig(SceneRig):
    folder: Path

    def setUp(self) -> None:
        super().setUp()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.serve()
        self.open_browser()
        self.browser.get(self.url)

    def shoot_terminal(self, name: str, ansi: str, columns: int) -> None:
        console = Console(record=True, file=io.StringIO(), width=columns)
        text = Text.from_ansi(ansi.replace(str(self.home), "~"), no_wrap=True)
        # The page has no default colours to swap.
        for span in list(text.spans):
            if "reverse" in str(span.style):
                text.stylize("not reverse on #2f3f55", span.start, span.end)
        console.print(text)
        page = self.home / "terminal.html"
        page.write_text(console.export_html(theme=DARK, inline_styles=True, code_format=TERMINAL_PAGE))
        self.set_window(1800, 1400, scale=1.5)
        self.browser.get(page.as_uri())
        self.browser.find_element("tag name", "pre").screenshot(str(self.folder / f"{name}.png"))

    def shoot_console(self, name: str, *keys: str, until: str = "? help") -> None:
        self.press(*keys)
        self.sees(until)
        time.sleep(1)
        columns = int(self.sh(*self.tmux, "display", "-p", "#{pane_width}"))
        self.shoot_terminal(name, self.sh(*self.tmux, "capture-pane", "-p", "-e", "-N"), columns)

    def shoot_report(self, name: str, *flags: str, columns: int = 100, most_lines: int = 70) -> None:
        window = ["new-window", "-d", "-n", name, f"{shlex.join([LYX, 'report', *flags])}; echo END; sleep 600"]
        self.sh(*self.tmux, "set", "-g", "default-size", f"{columns}x40", ";", "set", "-g", "history-limit", "9000")
        self.sh(*self.tmux, *window)
        capture = [*self.tmux, "capture-pane", "-p", "-e", "-S", "-", "-t", name]
        self.eventually("the report", lambda: self.sh(*capture).endswith("END"))
        self.shoot_terminal(name, "\n".join(self.sh(*capture).splitlines()[:-1][:most_lines]), columns)

    def shoot_page(self, name: str, address: str, width: int = 1280, most: int = 2400, scheme: str = "light") -> None:
        self.set_window(width, 600, scheme)
        self.browser.get(self.address_of(address) if address.startswith("/") else address)
        self.set_window(width, min(most, int(str(self.value("document.documentElement.scrollHeight")))), scheme)
        self.browser.save_screenshot(str(self.folder / f"{name}.png"))


class Readme(PictureRig):
    folder = PROJECT / "docs/pictures"

    def test_one_of_each_view(self) -> None:
        self.set_morning()
        self.watch(100, 28)
        self.shoot_console("watch", until="a approve")
        self.shoot_report("report")
        self.shoot_page("ui", "/tasks/rate-limit", most=1500)


class Survey(PictureRig):
    folder = Path(os.environ["DOWNLOADS"]) / "pictures"

    def shoot_lists(self, hub: str) -> None:
        self.watch()
        self.shoot_console(f"{hub}-watch")
        self.shoot_report(f"{hub}-report", columns=80)
        self.shoot_report(f"{hub}-stats", "--stats")
        for name, address in [("index", "/"), ("report", "/report"), ("stats", "/stats")]:
            self.shoot_page(f"{hub}-ui-{name}", address)
        self.shoot_page(f"{hub}-ui-index-phone", "/", 375, 1400, "dark")
        file = self.home / "report.html"
        file.write_text(self.sh(LYX, "report", "--html"))
        self.shoot_page(f"{hub}-report-file", file.as_uri(), 900, 1400, "dark")

    def shoot_task(self, task: str) -> None:
        self.press("Escape")
        time.sleep(0.3)
        self.press("/", task, "Enter")
        for number, tab in enumerate(["Summary", "Recipe", "Cards", "Findings", "Diff", "Screen"], 1):
            self.shoot_console(f"{task}-watch-{number}", str(number), until=f"[{tab}")
        self.shoot_page(f"{task}-ui", f"/tasks/{task}", most=3200)
        self.shoot_page(f"{task}-ui-phone", f"/tasks/{task}", 375, 4000, "dark")

    def test_an_empty_hub(self) -> None:
        self.shoot_lists("empty")
        self.shoot_console("help", "?", until="any key")
        self.shoot_page("empty-ui-unknown", "/tasks/nothing")

    def test_a_morning(self) -> None:
        self.set_morning()
        self.shoot_lists("morning")
        for task in ["rate-limit", "webhooks", "search"]:
            self.shoot_task(task)
        self.shoot_page("step-ui", "/tasks/rate-limit/steps/card-01-1-implement")
        self.shoot_page("entry-ui", "/tasks/schedule")
        requirement = self.lyx("record", "add", "Exports open in Excel", "--rationale", "Accountants use it")["id"]
        links = ["--link", requirement, "--link", "export/writer.py::export"]
        spec = self.lyx("record", "add", "Write UTF-8 with a mark", "--kind", "spec", *links)["id"]
        self.shoot_page("records-ui", "/records")
        self.shoot_page("record-ui", f"/records/{spec}")
        self.shoot_page("records-ui-phone", "/records?q=excel", 375, 900, "dark")

    def test_200_tasks(self) -> None:
        self.set_crowd()
        self.shoot_lists("crowd")
        self.sh(*self.tmux, "resize-window", "-x", "180", "-y", "45")
        self.shoot_console("crowd-watch-wide", "G")

    def test_a_diff_of_20000_lines(self) -> None:
        self.set_big_diff()
        self.shoot_lists("big")
        self.shoot_task("big")
        self.shoot_console("big-watch-deep", "5", "Enter", "n", "n", "n", "Space")
        self.shoot_console("big-watch-approve", "a", until="y approves")
        self.shoot_page("big-ui-diff", "/tasks/big/diff?page=17", most=900, scheme="dark")


if __name__ == "__main__":
    unittest.main()
