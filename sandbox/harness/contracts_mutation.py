"""Mutates the sample, and holds every verdict of `contract verify` against a plain run of every test."""

import random
import re
import shutil
import subprocess
from collections import Counter
from dataclasses import dataclass

import yaml

from harness.contracts_mutator import Edit, Mutator
from harness.contracts_rig import GREEN, PYTHON, verify, write
from harness.rig import PATIENCE_SECONDS, Rig

DETOURS_PER_ROUND = 3


@dataclass(frozen=True)
class Truth:
    green: set[str]
    is_collected: bool
    """Otherwise pytest by itself would run nothing, so lyx may call sound contracts red too."""


class Mutation:
    def __init__(self, rig: Rig, seed: int) -> None:
        self.rig, self.dice = rig, random.Random(seed)
        self.mutator = Mutator(rig.repo, self.dice)
        self.tests = {it.stem: yaml.safe_load(it.read_text())["tests"] for it in (rig.repo / "contracts").iterdir()}
        self.undo: list[Edit] = []
        self.green = set(self.tests)
        self.counts: Counter[str] = Counter()
        self.breaks = Counter(dict.fromkeys([*self.mutator.of_the_sample, "detour"], 0))
        self.faults: list[str] = []

    def read(self, place: str) -> str:
        if place.startswith("$"):
            return self.rig.env.get(place[1:], "")
        return (self.rig.repo / place).read_text() if (self.rig.repo / place).exists() else ""

    def apply(self, edit: Edit) -> None:
        self.undo.append({place: self.read(place) for place, text in edit.items() if self.read(place) != text})
        write(self.rig, edit)

    def revert(self, edits: int) -> None:
        for _ in range(edits):
            write(self.rig, self.undo.pop())

    def truth(self) -> Truth:
        """From a copy without bytecode, so that neither side sees what the other leaves behind."""
        copy = self.rig.home / "copy"
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(self.rig.repo, copy, ignore=shutil.ignore_patterns(".git", "__pycache__", "contracts"))
        words = [PYTHON, "-B", "-m", "pytest", "-q", "-rA", "--tb=no", "--assert=plain"]
        # Apart, since a `tests/conftest.py` that cannot be imported stops pytest altogether.
        runs = [
            subprocess.Popen(
                [*words, "--continue-on-collection-errors", folder],
                cwd=copy,
                env=self.rig.env,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            for folder in ("tests", "detours")
        ]
        output = "".join(run.communicate(timeout=PATIENCE_SECONDS)[0] for run in runs)
        outcomes = re.findall(r"^(PASSED|FAILED|ERROR) (\S+)", output, re.MULTILINE)

        def passes(test: str) -> bool:
            cases = {outcome for outcome, node in outcomes if f"{node}::".startswith((f"{test}[", f"{test}::"))}
            return cases == {"PASSED"}

        is_collected = all(run.returncode < 2 for run in runs) and all("::" in node for _, node in outcomes)
        return Truth({name for name, tests in self.tests.items() if all(map(passes, tests))}, is_collected)

    def compare(self, number: int) -> set[str]:
        """Gives the contracts that were green before this round and are no more."""
        truth = self.truth()
        results = verify(self.rig)
        self.rig.assertCountEqual([it["name"] for it in results], self.tests)
        for result in results:
            self.counts[result["status"]] += 1
            said, is_green = result["status"] in GREEN, result["name"] in truth.green
            if said != is_green and (said or truth.is_collected):
                edited = {place: self.read(place) for edit in self.undo for place in edit}
                self.faults.append(f"round {number}: pytest contradicts {result}, with {edited}")
        broken, self.green = self.green - truth.green, truth.green
        return broken

    def play(self, rounds: int) -> None:
        self.rig.assertEqual(self.compare(0), set(), "the sample is red before any edit")
        kinds = list(self.mutator.of_the_sample)
        for number in range(1, rounds + 1):
            luck = self.dice.random()
            if self.undo and luck < 0.15:
                self.revert(self.dice.randint(1, len(self.undo)))
                self.counts["reverting rounds"] += 1
                self.compare(number)
                continue
            if self.undo and luck < 0.35:
                self.counts["stacking rounds"] += 1
            else:
                self.revert(len(self.undo))
            kinds.append(kind := kinds.pop(0))
            self.apply(self.mutator.of_the_sample[kind]())
            # The detours share no code, so that one of these edits seldom hides another.
            for _ in range(DETOURS_PER_ROUND):
                self.apply(self.mutator.of_a_detour())
            self.counts["edits"] += 1 + DETOURS_PER_ROUND
            broken = [self.tests[name][0] for name in self.compare(number)]
            self.breaks[kind] += any(test.startswith("tests/") for test in broken)
            self.breaks["detour"] += sum(test.startswith("detours/") for test in broken)
