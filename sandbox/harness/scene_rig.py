"""Hubs to look at: a morning's mix of tasks, 200 tasks, and a diff of 20,000 lines."""

from harness.paths import FAKES
from harness.viewer_rig import ViewerRig

CHECK = 'if grep -H BUG *.py; then echo "1 failed"; exit 1; fi; echo "all passed"\n'


class SceneRig(ViewerRig):
    project = "invoices"

    def setUp(self) -> None:
        super().setUp()
        (self.repo / "test.sh").write_text(CHECK)
        (self.repo / "app.py").write_text("")
        self.commit_project()
        # The check only reads the code.
        self.lyx("config", "evidence", "--set", "probe=false")
        self.script((FAKES / "scene_agent.sh").read_text())
        self.install_client(tokens="$((9000 + $$ * 7919 % 40000))")

    def task(self, slug: str, title: str, *flags: str, code: int = 0) -> None:
        self.lyx("run", title, "--slug", slug, "--verify", "sh test.sh", *flags, code=code)

    def set_morning(self) -> None:
        self.task("csv-export", "Export invoices as CSV")
        self.task("rounding", "Round half to even in totals", "--recipe", "quick")
        self.task("rate-limit", "Limit failed logins for each account", "--risk", "elevated", code=3)
        self.task("webhooks", "Retry webhooks that time out", "--recipe", "quick", code=3)
        self.task("search", "Search invoices by text", "--lanes", "2", "--detach")
        self.lyx("board", "add", "Send a reminder for overdue invoices", "--slug", "reminders")
        self.lyx(
            "board", "add", "Let customers choose when to be reminded", "--slug", "schedule", "--after", "reminders"
        )
        self.await_hold("search-1")
        self.await_hold("search-2")

    def set_crowd(self) -> None:
        """200 tasks: 20 have landed, 20 wait, and 160 are on the board."""
        self.script('on_implement() { echo "$$" >"$$.py"; report; }')
        self.lyx("config", "shuttle", "--set", "host=pty")
        for number in range(200):
            title = f"{'請求書の' if number % 5 == 0 else ''}Task {number}{', whose title goes on' * (number % 7)}"
            slug = f"task-{number}{'-with-a-rather-long-name' * (number % 9 == 0)}"
            if number < 40:
                risk = ["--risk", "elevated"] * (number % 2)
                self.task(slug, title, "--recipe", "quick", *risk, code=3 * (number % 2))
            else:
                self.lyx("board", "add", title, "--slug", slug)

    def set_big_diff(self) -> None:
        self.task("big", "Generate the rate tables", "--recipe", "quick", "--risk", "elevated", code=3)
