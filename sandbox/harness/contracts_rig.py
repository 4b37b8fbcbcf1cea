"""The sample project with its 20 contracts, and the detours that can be added to it.

A detour is a small package whose one test reaches something in an indirect way. In `samples/detours`, `== NAME` starts
one, and `-- PATH` one of its files, or `-- $NAME` a variable. `«sound|broken»` marks the edit that breaks the test,
and what is left empty does not exist. Unless it has a `test_it.py`, the test is that `main.answer()` gives 2.
"""

import json
import os
import re
import shutil
from pathlib import Path

from harness.paths import SAMPLES
from harness.rig import PATIENCE_SECONDS, Json, Rig

# A virtual environment with pytest, hashloom and tiktoken.
HASHLOOM = Path(os.environ["HASHLOOM"])
PYTHON = str(HASHLOOM / "bin/python")
PARCELS = SAMPLES / "parcels"
NAMES = sorted(path.stem for path in (PARCELS / "contracts").iterdir())
GREEN = ("pass", "cached-pass")
USUAL_FILES = {
    "__init__.py": '"""A detour."""\n',
    "test_it.py": "from .main import answer\ndef test_it(): assert answer() == 2\n",
}


def sections(mark: str, text: str) -> dict[str, str]:
    parts = re.split(rf"^{mark} (.+)\n", text, flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


DETOURS = {
    name: USUAL_FILES | sections("--", body)
    for file in sorted(PARCELS.with_name("detours").iterdir())
    for name, body in sections("==", file.read_text()).items()
}


def detour(name: str, is_broken: bool = False) -> dict[str, str]:
    """The text of each of its places."""
    side = r"\2" if is_broken else r"\1"
    return {
        place if place.startswith("$") else f"detours/{name}/{place}": re.sub(r"«(.*?)\|(.*?)»", side, text)
        for place, text in DETOURS[name].items()
    }


def write(rig: Rig, places: dict[str, str]) -> None:
    for place, text in places.items():
        path = rig.repo / place
        if place.startswith("$"):
            rig.env.pop(place[1:], None)
            rig.env |= {place[1:]: text.strip()} if text.strip() else {}
        elif text.strip():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        else:
            path.unlink(missing_ok=True)


def add_sample(rig: Rig) -> None:
    shutil.copytree(PARCELS, rig.repo, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    rig.env["VIRTUAL_ENV"] = str(HASHLOOM)


def add_detours(rig: Rig) -> None:
    write(rig, {"detours/__init__.py": USUAL_FILES["__init__.py"]})
    for name in DETOURS:
        # The test is its own implementation, so that the contract tells lyx nothing of what it reaches.
        test = f"detours/{name}/test_it.py::test_it"
        contract = {"name": name, "signature": "() -> None", "tests": [test], "impl": test}
        write(rig, detour(name) | {f"contracts/{name}.yaml": json.dumps(contract)})


def import_contracts(rig: Rig) -> None:
    rig.commit_project()
    rig.lyx("contract", "import", str(rig.repo))


def verify(rig: Rig, *words: str) -> list[Json]:
    """The results, whatever they are, once the exit code is seen to agree with them."""
    lyx = rig.start("contract", "verify", *words)
    stdout, stderr = lyx.communicate(timeout=PATIENCE_SECONDS)
    rig.assertIn('"results"', stdout, stderr)
    reply = json.loads(stdout)
    is_green = all(it["status"] in GREEN for it in reply["results"])
    rig.assertEqual((reply["ok"], lyx.returncode), (is_green, int(not is_green)), stdout)
    return list(reply["results"])
