"""Records: the hook and `record context` among 10,000, and `record check` at two sizes."""

import functools
import itertools
import json

from benchmarks.reads import SHARED, against_git_status
from benchmarks.results_table import Samples, alternate
from benchmarks.session import Session
from benchmarks.timed_project import Site
from harness.rig import LYX

RECORDS_PER_FILE = 10
FUNCTION = """
def rate_{0}(order, table):
    # Looks the order up, and falls back to the usual rate.
    rows = [row for row in table if row.region == order.region and row.kind == {0}]
    if not rows:
        return USUAL_RATE
    best = min(rows, key=lambda row: abs(row.amount - order.amount))
    return round(best.rate * order.amount, 2)

"""
RECORD = """---
type: Requirement
lyx:
  rationale: The tax office of region {0} has asked for this, and audits it each year.
  anchors: [{{at: "rates/{1}.py::rate_{2}"}}]
---
The rate of kind {2} in region {0} is taken from the nearest row of the table, and is rounded to cents.
"""


@functools.cache
def hub_of(records: int) -> Site:
    """Each record is tied to a function of its own, in Python files of 90 lines."""
    site = SHARED.enter_context(Site(files=1))
    (site.repo / "rates").mkdir()
    for file in range(records // RECORDS_PER_FILE):
        (site.repo / f"rates/{file}.py").write_text("".join(map(FUNCTION.format, range(RECORDS_PER_FILE))))
    site.sh("git", "add", "--all")
    site.sh("git", "commit", "--quiet", "--message", "Add rates")
    folder = site.home / "bundle"
    folder.mkdir()
    for number in range(records):
        (folder / f"{number}.md").write_text(RECORD.format(number, *divmod(number, RECORDS_PER_FILE)))
    site.timed(LYX, "okf", "import", str(folder))
    site.timed(LYX, "record", "confirm", "--all")
    return site


def delivery(records: int, rounds: int) -> list[Samples]:
    """Each call is about another file, as a session is told of a file only once."""
    site = hub_of(records)
    files = (f"rates/{number}.py" for number in itertools.cycle(range(records // RECORDS_PER_FILE)))
    session, worktree = Session(site), site.lyx("loom", "status", "--task", "wait")["warp"]

    def told(text: str, seconds: float) -> float:
        site.assertEqual(text.count("Why: The tax office"), RECORDS_PER_FILE)
        return seconds

    def context() -> float:
        done = site.timed(LYX, "record", "context", next(files))
        return told(done.reply()["text"], done.seconds)

    def steps_hook() -> float:
        done = session.tell("PreToolUse", tool_name="Edit", tool_input={"file_path": f"{worktree}/{next(files)}"})
        return told(done.stdout, done.seconds)

    def users_hook() -> float:
        event = {"hook_event_name": "PreToolUse", "session_id": "own", "tool_name": "Edit"}
        done = site.timed(LYX, "record", "hook", stdin=json.dumps(event | {"tool_input": {"file_path": next(files)}}))
        return told(done.stdout, done.seconds)

    samples = [against_git_status(work, rounds) for work in (context, steps_hook, users_hook)]
    session.end()
    return samples


def check(records: int, rounds: int) -> list[Samples]:
    def seconds(size: int) -> float:
        site = hub_of(size)
        done = site.timed(LYX, "record", "check")
        site.assertEqual(done.reply()["anchors"], size)
        return done.seconds

    return [Samples(*alternate(lambda: seconds(records), lambda: seconds(records // 10), rounds))]
