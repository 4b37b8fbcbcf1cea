"""How much sooner three workers drain a board than one, with agents that only sleep."""

import re
import time

from benchmarks.results_table import Samples, alternate
from harness.fleet_rig import WORKERS, FleetRig

TASKS, STEP_SECONDS = 9, 10


def drain(workers: int) -> tuple[float, str]:
    """The seconds from `fleet run` to the last landing, and what a task has asked of the git server."""
    rig = FleetRig()
    try:
        rig.setUp()
        (rig.home / "sleep").write_text(str(STEP_SECONDS))
        for number in range(TASKS):
            rig.add(f"t{number}")
        rig.start_fleet(WORKERS[:workers])
        earlier, began = len(rig.log_of("git")), time.monotonic()
        rig.launch()
        rig.await_landings(TASKS)
        seconds, requests = time.monotonic() - began, rig.log_of("git")[earlier:]
        rig.assert_each_landed_once_and_verified()
    finally:
        rig.doCleanups()
    counts = (
        f"{len(re.findall(f'Request {service} for ./{remote}', requests)) / TASKS:.1f} {verb} the {remote}"
        for service, verb in [("receive-pack", "pushes to"), ("upload-pack", "reads of")]
        for remote in ("weft", "project")
    )
    return seconds, f"for each task: {', '.join(counts)}"


def three_beside_one(rounds: int) -> list[Samples]:
    three, one = alternate(lambda: drain(3), lambda: drain(1), rounds, warm_ups=0)
    return [Samples([it for it, _ in three], [it for it, _ in one], f"{three[-1][1]}\n  alone, {one[-1][1]}")]
