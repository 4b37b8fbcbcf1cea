"""Kills a build without crash points, as a release is, at seeded random moments, again and again in one run, so during its resumes too."""

import argparse
import itertools
import os
import random
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from harness.pull_trial import PULL
from harness.rig import LYX, Json, require_isolation
from harness.scenario import LANES, LOOM, QUICK, Scenario
from harness.trial import assert_same

KILLS_PER_RUN = 10
HOSTS = ["tmux", "pty", "headless"]


@dataclass(frozen=True)
class Reference:
    scenario: Scenario
    result: Json
    seconds: float


def unbroken(scenario: Scenario) -> Reference:
    with scenario.trial() as trial:
        start = time.monotonic()
        return Reference(scenario, trial.conclude(trial.start(), cuts=0), time.monotonic() - start)


def torment(seed: int, references: list[Reference]) -> tuple[int, str | None]:
    """How many kills hit a live driver, and what went wrong, if anything."""
    dice = random.Random(seed)
    reference, kills, cuts = dice.choice(references), 0, 0
    with reference.scenario.trial(dice.choice(HOSTS)) as trial:
        driver = trial.start()
        while kills < KILLS_PER_RUN:
            try:
                # Short waits fall in the resume, and long ones carry the run far enough to reach its landing.
                driver.wait(timeout=dice.uniform(0, reference.seconds * dice.choice([0.03, 0.2, 0.45])))
                break
            except subprocess.TimeoutExpired:
                kills += 1
            if dice.random() < 0.5:
                cuts += trial.agents_at_once
                trial.kill_everything()
            driver.kill()
            driver.communicate()
            trial.note_the_kill()
            driver = trial.start()
        try:
            assert_same(trial.conclude(driver, cuts), reference.result)
            trial.assert_replays()
        except AssertionError as error:
            return kills, f"FAILED: seed {seed}, after {kills} kills: {error}"
    return kills, None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1, help="of the first run; each later run takes the next")
    options = parser.parse_args()
    require_isolation()

    if b"LYX_CRASH_SUITE" in Path(LYX).read_bytes():
        raise RuntimeError("this build has crash points, so it is no release build")
    references, seeds = [unbroken(it) for it in (LOOM, LANES, QUICK, PULL)], itertools.count(options.seed)
    kills = runs = failures = 0
    with ProcessPoolExecutor() as pool:
        while kills < options.kills and failures < 10:
            batch = list(itertools.islice(seeds, 2 * (os.cpu_count() or 1)))
            for hits, failure in pool.map(torment, batch, itertools.repeat(references)):
                kills, runs, failures = kills + hits, runs + 1, failures + bool(failure)
                if failure:
                    print(failure, flush=True)
    print(f"{kills} kills in {runs} runs")
    print(f"kills: {runs - failures} passed, {failures} failed")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
