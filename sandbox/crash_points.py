"""The crash points of a debug build of lyx, which names each on a socket and waits for leave to go on."""

import re
import socket
import subprocess
from collections import Counter
from collections.abc import Generator

from pull_trial import PULL
from rig import Json
from scenario import APPROVED, BUGFIX, LANES, LOOM, PUSHED, QUICK, REJECTED, Scenario
from trial import Trial
from verbs import VERBS, Verb

SUBJECTS: list[Scenario | Verb] = [LOOM, LANES, QUICK, PUSHED, PULL, BUGFIX, REJECTED, APPROVED, *VERBS]
IDS = re.compile(r"[0-9a-f]{10,}|(?<=lyx/task-)[0-9a-f]{6}")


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
