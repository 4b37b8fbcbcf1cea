"""A run that sees a pull request through, for the crash suites to break and resume."""

import json
import subprocess
import tempfile
from pathlib import Path

from fakes.github.http_server import Request
from fakes.github.server import GitHub
from harness.rig import Json
from harness.scenario import RunTrial, Scenario


class PullScenario(Scenario):
    def trial(self, host: str = "auto") -> "PullTrial":
        return PullTrial(self, host)


PULL = PullScenario(
    "pull",
    ["--recipe", "quick", "--land", "pr"],
    parents_file="other.txt",
    preparation="lyx config github --set watch=1m",
    script="on_round() { echo answered >answer.txt; approve review; report; }",
)
"""A pull request that is opened, gets a review, a further commit and a new text, and is merged."""


class PullTrial(RunTrial):
    def __init__(self, scenario: Scenario, host: str) -> None:
        super().__init__(scenario, host)
        # Its files are on another machine, whose power is not cut.
        self.servers_folder = tempfile.TemporaryDirectory()
        self.github = GitHub(Path(self.servers_folder.name))
        (self.home / "app.git").symlink_to(self.github.repository)
        self.github.add_user("ann", "write")
        self.github.before_answering = self.play_ann
        self.env["GH_TOKEN"] = self.github.token
        self.git("push", "--quiet", str(self.github.repository), "main")
        self.git("remote", "add", "origin", self.github.url)

    def __exit__(self, *_: object) -> None:
        self.github.__exit__()
        super().__exit__()
        self.servers_folder.cleanup()

    def play_ann(self, request: Request) -> None:
        """She goes by what she sees and not by the clock, so that every unbroken run has the same crash points."""
        for pull in self.github.pulls:
            if not pull.reviews:
                self.github.review(pull.number, "ann", "CHANGES_REQUESTED", "Answer", [("1.txt", 1, "Here")])
            is_answered = pull.head_sha != pull.reviews[0]["commit_id"]
            # Waiting for a second look leaves lyx the time to bring the text up to date.
            looks_again = pull.looked_at and request.method == "GET" and request.path.endswith(f"/pulls/{pull.number}")
            if pull.state == "open" and is_answered and looks_again:
                self.github.merge(pull.number)

    def conclude(self, driver: subprocess.Popen[str], cuts: int) -> Json:
        result, bare = super().conclude(driver, cuts), self.github.bare
        assert len(self.github.pulls) == 1, f"there is not one pull request: {self.github.pulls}"
        pull = self.github.pulls[0]
        assert set(bare.branches()) == {"main", pull.head}, f"the remote has other branches: {bare.branches()}"
        rounds = json.loads((self.hub / "task-weft/reviews/landing.feedback.json").read_text())["rounds"]
        answered = [finding["summary"] for one in rounds if one["response"] for finding in one["findings"]]
        assert len(answered) == len(set(answered)) == 2, f"not each remark was answered once: {rounds}"
        return result | {"commits": bare.git("log", "--format=%T %B", pull.head)}
