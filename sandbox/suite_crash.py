"""Kills a run or a verb at each of its crash points, gives the command again, and compares it with an unbroken one.

A debug build of lyx names each point on a socket and waits for leave to go on. An unbroken run lists them, so a new
point cannot be missed. Each is then tried twice: killing the driver alone, and killing every process at once.
"""

import argparse
import random
import re
import socket
import subprocess
import sys
from collections import Counter
from collections.abc import Generator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

from rig import Json, processes_of, require_isolation
from pull_trial import PULL
from scenario import APPROVED, BUGFIX, LANES, LOOM, PUSHED, QUICK, REJECTED, Scenario
from trial import Trial, assert_same
from verbs import VERBS, Verb

SUBJECTS: list[Scenario | Verb] = [LOOM, LANES, QUICK, PUSHED, PULL, BUGFIX, REJECTED, APPROVED, *VERBS]
IDS = re.compile(r"(?<=/lyx-)[0-9a-f]{10,}-\w{6}|[0-9a-f]{10,}|(?<=lyx/task-)[0-9a-f]{6}")
MISSED = "missed"


@dataclass(frozen=True)
class Case:
    subject: Scenario | Verb
    point: str
    kills_everything: bool
    unbroken: Json


def points_of(trial: Trial, listener: socket.socket, driver: subprocess.Popen[str]) -> Generator[str, None, None]:
    """Yields each point while its process waits there, named so that it is the same in every run."""
    seen: Counter[str] = Counter()
    listener.settimeout(0.02)
    while driver.poll() is None:
        try:
            process, _ = listener.accept()
        except TimeoutError:
            continue
        with process, process.makefile() as lines:
            name = IDS.sub("#", lines.readline().strip().replace(f"{trial.home}/", ""))
            seen[name] += 1
            yield f"{name} ({seen[name]})"


def start_armed(trial: Trial) -> tuple[socket.socket, subprocess.Popen[str]]:
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(trial.home / "points"))
    listener.listen()
    return listener, trial.start(LYX_CRASH_SUITE=listener.getsockname())


def unbroken(subject: Scenario | Verb) -> tuple[list[str], Json]:
    with subject.trial() as trial:
        listener, driver = start_armed(trial)
        with listener:
            return list(points_of(trial, listener, driver)), trial.conclude(driver, cuts=0)


def attempt(case: Case) -> str | None:
    """What went wrong, if anything."""
    with case.subject.trial() as trial:
        try:
            listener, driver = start_armed(trial)
            with listener:
                points = points_of(trial, listener, driver)
                if case.point not in points:
                    assert isinstance(case.subject, Scenario) and case.subject.is_racy, "the run did not come to it"
                    assert_same(trial.conclude(driver, cuts=0), case.unbroken)
                    return MISSED
                if case.kills_everything:
                    trial.kill_everything()
                driver.kill()
                driver.communicate()
                points.close()
            trial.note_the_kill()
            assert_same(trial.conclude(trial.start(), cuts=trial.agents_at_once * case.kills_everything), case.unbroken)
        except (AssertionError, subprocess.TimeoutExpired) as error:
            who = "every process" if case.kills_everything else "the driver"
            return (
                f"FAILED: {case.subject.name}, killing {who} {case.point}: {error}\n  alive: {processes_of(trial.home)}"
            )
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample", type=int, help="try only this many cases, chosen by the seed")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", default="", help="try only the points whose names match this pattern")
    options = parser.parse_args()
    require_isolation()

    cases = []
    for subject in SUBJECTS:
        points, result = unbroken(subject)
        print(f"{subject.name}: {len(points)} crash points", flush=True)
        chosen = [point for point in points if re.search(options.only, f"{subject.name}: {point}")]
        cases += [Case(subject, point, everything, result) for point in chosen for everything in (False, True)]
    random.Random(options.seed).shuffle(cases)
    cases = cases[: options.sample]

    failures = misses = 0
    with ProcessPoolExecutor() as pool:
        for failure in filter(None, pool.map(attempt, cases)):
            if failure == MISSED:
                misses += 1
            else:
                failures += 1
                print(failure, flush=True)
    print(f"crash: {len(cases) - failures - misses} passed, {failures} failed, {misses} not reached by their timing")
    return int(failures > 0 or misses * 4 >= len(cases))


if __name__ == "__main__":
    sys.exit(main())
