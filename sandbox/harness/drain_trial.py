"""A drain of three tasks, for the power suite to break and start again."""

import json
import subprocess
import time

from harness.rig import PATIENCE_SECONDS, Json, workers_of
from harness.scenario import RunTrial, Scenario


class DrainScenario(Scenario):
    def trial(self, host: str = "auto") -> "DrainTrial":
        return DrainTrial(self, host)


DRAIN = DrainScenario(
    "drain",
    ["--recipe", "quick", "--jobs", "2"],
    parents_file="other.txt",
    preparation="lyx board add One --slug one; lyx board add Two --slug two; lyx board add Three --slug three --after one",
    script=r"""
    TASK=$(field task <"$LYX_STEP")
    echo "$TASK $STEP $ATTEMPT" >>"$WORLD/started-in-tasks"
    on_implement() { echo "$TASK" >"$TASK.txt"; [ "$TASK" = two ] || echo "$TASK" >greeting.txt; report; }
    """,
    is_racy=True,
)
"""Two tasks side by side, and one that waits for the first. Each lands in a checkout with an edit of the user's."""


class DrainTrial(RunTrial):
    def __init__(self, scenario: Scenario, host: str) -> None:
        super().__init__(scenario, host)
        self.words = ["board", "run", *self.words[self.words.index("--verify") :]]
        self.agents_at_once = 2

    def conclude(self, driver: subprocess.Popen[str], cuts: int) -> Json:
        stdout, stderr = driver.communicate(timeout=PATIENCE_SECONDS)
        assert driver.returncode == 0, f"the drain did not land all:\n{stderr}{stdout}"
        starts = (self.home / "started-in-tasks").read_text().splitlines()
        assert len(starts) - len(set(starts)) <= cuts, f"more steps were repeated than were cut off: {starts}"
        deadline = time.monotonic() + PATIENCE_SECONDS
        while workers_of(self.home) and time.monotonic() < deadline:
            time.sleep(0.02)
        self.assert_nothing_is_left()
        return {
            "tree": self.git("rev-parse", "main^{tree}"),
            "subjects": sorted(self.git("log", "--format=%s", "main").splitlines()),
            "board": sorted((it["task"], it["status"]) for it in json.loads(self.call("lyx", "board", "list"))["tasks"]),
            "steps": set(starts),
            "checkout": self.git("status", "--porcelain") + (self.repo / "notes.md").read_text(),
        }
