"""Contracts: their hashes against hashloom's, and cached verification against a real pytest."""

import argparse
import json
import os
import sys
import unittest
from pathlib import Path

from harness.contracts_mutation import Mutation
from harness.contracts_rig import (
    DETOURS,
    GREEN,
    NAMES,
    PYTHON,
    add_detours,
    add_sample,
    detour,
    import_contracts,
    verify,
    write,
)
from harness.paths import SAMPLES
from harness.rig import Rig

VECTORS = Path(os.environ["SAMPLES"]) / "hashloom-contracts"
OPTIONS = argparse.Namespace(seed=1, rounds=50)
THEIR_HASHES = """
import json, pathlib, sys
from hashloom.contract import contract_hash, parse_contract
files = pathlib.Path(sys.argv[1]).rglob("*.yaml")
print(json.dumps({it.stem: contract_hash(parse_contract(it.read_text())) for it in files}))
"""
# hashloom hashes Python's rendering of what YAML 1.1 makes of each.
ODD_SCALARS = [
    *"yes No ON off y n True tRUE ~ null NULL None 0 -0 +7 007 08 0o17 0x1F 0b101 1_000 1:30 190:20:30.15".split(),
    *"1.50 1. .5 -.5 -0.0 1e3 1.0e+3 1.0e3 1.0e+16 0.00001 0.0001 1_0.5 .inf -.INF .nan 1.2.3".split(),
    *"123456789012345678901234567890 0.1234567890123456789 2024-01-05 2024-1-5 2024-01-05T10:00:00Z".split(),
    *["", "2024-01-05 10:00:00.5", "2024-01-05 10:00:00 +02:00", "!!str 1.50", "!!float 1", "'yes'", '"1.50"'],
    *["[]", "{}", "[1, x]", "[yes, ~, 1.50, '2']", "[it's]", """['a "b"', 'it''s "c"']""", r'["a\nb\\", "\t\x01"]'],
    *["{b: 1, a: [2, {c: no}]}", "[2024-01-05]", "[né, 日本]", "['a   b']"],
    *["a   b  # c", "né 日本 🙂", r'"\u00a0a\u2003\x1fb\x85"', r'"a\u200b\x7f\x01\\/"', "|\n      a\n       b"],
]
# A conftest that notes the tests of each pytest process.
WITNESS = """
import os
def pytest_collection_finish(session):
    with open(os.path.expanduser("~/runs"), "a") as runs:
        print(*(item.originalname for item in session.items), file=runs)
"""


class Hashes(Rig):
    def hashes(self, folder: Path) -> dict[str, str]:
        """As lyx has them after importing the folder into a new project."""
        self.repo = self.repo.with_name(f"{self.repo.name}+")
        self.repo.mkdir()
        self.commit_project()
        self.lyx("contract", "import", str(folder))
        return {it["name"]: it["hash"] for it in self.lyx("contract", "status")["contracts"]}

    def their_hashes(self, folder: Path) -> dict[str, str]:
        return dict(json.loads(self.sh(PYTHON, "-c", THEIR_HASHES, folder)))

    def assert_kept_by_export(self, expected: dict[str, str]) -> None:
        folder = self.home / f"export of {self.repo.name}"
        self.lyx("contract", "export", str(folder))
        self.assertEqual(self.their_hashes(folder), expected)
        self.assertEqual(self.hashes(folder), expected)

    @unittest.skipUnless(VECTORS.is_dir(), "LYX_SAMPLES names no folder with the public samples")
    def test_all_47_published_hashes_match_and_survive_a_round_trip(self) -> None:
        projects: dict[str, dict[str, str]] = {}
        for line in (VECTORS / "expected-hashes.tsv").read_text().splitlines():
            path, digest, _ = line.split("\t")
            projects.setdefault(Path(path).parts[0], {})[Path(path).stem] = digest
        self.assertEqual(sum(map(len, projects.values())), 47)
        for project, expected in projects.items():
            self.assertEqual(self.hashes(VECTORS / project), expected)
            self.assert_kept_by_export(expected)

    def test_odd_scalars_hash_as_in_hashloom_and_survive_a_round_trip(self) -> None:
        folder = self.home / "contracts"
        folder.mkdir()
        scalars = {f"odd{number}": scalar for number, scalar in enumerate(ODD_SCALARS)}
        for name, scalar in scalars.items():
            text = f"name: {name}\nsignature: f()\nexamples:\n  - in: x\n    out: {scalar}\n"
            (folder / f"{name}.yaml").write_text(text)
        ours, theirs = self.hashes(folder), self.their_hashes(folder)
        self.assertEqual([scalar for name, scalar in scalars.items() if ours[name] != theirs[name]], [])
        self.assert_kept_by_export(theirs)


class Verification(Rig):
    """Each test starts with every contract of the sample cached."""

    def setUp(self) -> None:
        super().setUp()
        add_sample(self)
        import_contracts(self)
        self.assertEqual(self.uncached(), dict.fromkeys(NAMES, "pass"))
        self.assertEqual(self.uncached(), {})

    def uncached(self, *words: str) -> dict[str, str]:
        return {it["name"]: it["status"] for it in verify(self, *words) if it["status"] != "cached-pass"}

    def edit(self, path: str, old: str, new: str) -> None:
        text = (self.repo / path).read_text()
        self.assertIn(old, text)
        (self.repo / path).write_text(text.replace(old, new))

    def test_defect_a_broken_dependency_is_not_green(self) -> None:
        self.edit("parcels/measures.py", "prod(parcel.sides_cm)", "prod(parcel.sides_cm) * 9")
        self.assertEqual(self.uncached("quote"), {"quote": "fail"})
        red = ["volume_cm3", "volumetric_grams", "billable_grams", "weight_steps", "base_cents", "quote"]
        self.assertEqual(
            self.uncached("volume_cm3", "--radius"), dict.fromkeys(red, "fail") | {"cheapest_within": "pass"}
        )

    def test_in_a_tasks_worktree_an_editable_package_is_that_worktrees_and_the_environment_is_borrowed(self) -> None:
        (self.repo / "src").mkdir()
        self.sh("git", "mv", "parcels", "data", "src")
        self.sh("git", "commit", "--quiet", "--all", "--message", "Move")
        contract = (SAMPLES / "parcels/contracts/volume_cm3.yaml").read_text()
        (self.home / "moved.yaml").write_text(contract.replace("parcels/", "src/parcels/"))
        self.lyx("contract", "put", str(self.home / "moved.yaml"))
        self.sh(PYTHON, "-m", "venv", "--without-pip", ".venv")
        packages = next((self.repo / ".venv").glob("lib/*/site-packages"))
        installed = next(Path(self.env.pop("VIRTUAL_ENV")).glob("lib/*/site-packages"))
        (packages / "editable.pth").write_text(f"{installed}\n{self.repo / 'src'}\n")
        self.assertEqual(self.uncached("volume_cm3"), {"volume_cm3": "pass"})
        measures = Path(self.lyx("fabric", "add", "task")["warp"]) / "src/parcels/measures.py"
        self.assertEqual(self.uncached("volume_cm3", "--task", "task"), {})
        measures.write_text(measures.read_text().replace("prod(parcel.sides_cm)", "0"))
        self.assertEqual(self.uncached("volume_cm3", "--task", "task"), {"volume_cm3": "fail"})

    def test_a_whole_file_has_the_tests_that_it_imports(self) -> None:
        contract = {"name": "all", "signature": "()", "tests": ["tests/test_all.py"], "impl": "tests/test_all.py"}
        for names in ["test_shared", "*"]:
            files = {"tests/test_all.py": f"from shared import {names}", "shared.py": "def test_shared(): assert True"}
            write(self, files | {"all.yaml": json.dumps(contract)})
            self.lyx("contract", "put", "all.yaml")
            self.assertEqual(self.uncached("all"), {"all": "pass"})
            self.edit("shared.py", "True", "False")
            self.assertEqual(self.uncached("all"), {"all": "fail"})

    def test_defect_an_import_that_is_bound_anew_is_not_green(self) -> None:
        self.edit("parcels/pricing.py", "import ceil", "import floor as ceil")
        self.assertEqual(self.uncached("weight_steps", "--radius")["weight_steps"], "fail")

    def test_defect_a_skipped_test_is_no_pass(self) -> None:
        start = "def test_volume(books):\n"
        sound = (self.repo / "tests/test_measures.py").read_text()
        for instead in [
            f"@pytest.mark.skip\n{start}",
            f"{start}    pytest.skip()\n",
            f"@pytest.mark.xfail\n{start}    assert False\n",
            "def test_renamed(books):\n",
        ]:
            with self.subTest(instead):
                write(self, {"tests/test_measures.py": sound.replace(start, instead)})
                self.assertEqual(self.uncached("volume_cm3"), {"volume_cm3": "error"})
                beside_another = self.uncached("volume_cm3", "girth_cm", "--fresh")
                self.assertEqual(beside_another, {"volume_cm3": "error", "girth_cm": "pass"})

    def test_one_skipped_case_among_passing_ones_is_no_pass(self) -> None:
        self.edit("tests/test_measures.py", "((121, 5, 5), True)", "pytest.param((), True, marks=pytest.mark.skip)")
        self.assertEqual(self.uncached("is_oversize"), {"is_oversize": "error"})

    def test_only_the_misses_run_and_in_one_process(self) -> None:
        write(self, {"conftest.py": WITNESS})
        self.assertEqual(self.uncached(), dict.fromkeys(NAMES, "pass"))
        self.assertEqual(self.uncached(), {})
        self.edit("parcels/labels.py", "% 10", "% (5 + 5)")
        self.assertEqual(self.uncached(), dict.fromkeys(["check_digit", "tracking_number", "label"], "pass"))
        everything, misses = map(str.split, (self.home / "runs").read_text().splitlines())
        self.assertEqual(len(everything), 26)
        labels = ["test_the_check_digit_sees_swapped_digits", "test_a_serial_is_padded", "test_a_label_has_three_lines"]
        self.assertCountEqual(misses, labels)

    def test_comments_formatting_and_docstrings_change_nothing(self) -> None:
        self.edit("parcels/measures.py", "A light, bulky parcel", "A pillow")
        self.edit("parcels/measures.py", "max(parcel.grams, ", "max(  # Whichever is more.\n        parcel.grams,")
        self.edit("parcels/pricing.py", "    ", "\t")
        self.edit("parcels/model.py", "\n", "\r\n")
        self.edit("tests/conftest.py", "import pytest\n", "# Shared by all tests.\n\nimport pytest\n")
        self.edit("tests/test_labels.py", " == ", "==")
        self.assertEqual(self.uncached(), {})

    def test_an_edit_of_a_function_runs_only_what_can_reach_it(self) -> None:
        for path, old, new, reaching in [
            ("parcels/pricing.py", "+ 50)", "+ 25 + 25)", ["with_vat", "quote", "cheapest_within"]),
            ("tests/conftest.py", "grams=700", "grams=701", ["volumetric_grams", "billable_grams", "base_cents"]),
            # A class counts for every test of its file, and `TestQuote` uses this helper.
            ("tests/builders.py", "Noor", "Nur", ["zone_of", "quote", "cheapest_within"]),
        ]:
            with self.subTest(path):
                self.edit(path, old, new)
                self.assertEqual(self.uncached(), dict.fromkeys(reaching, "pass"))

    def test_an_edit_of_data_spares_code_that_reads_no_file(self) -> None:
        self.edit("data/zones.csv", "GB,,1", "GB,,2")
        readers = ["zone_of", "quote", "cheapest_within"]
        self.assertEqual(self.uncached(*readers, "base_cents", "Parcel"), dict.fromkeys(readers, "fail"))

    def test_a_folder_that_goes_is_seen_even_if_it_was_empty(self) -> None:
        (self.repo / "spool").mkdir()
        self.edit("parcels/zones.py", "    table =", '    assert Path("spool").is_dir()\n    table =')
        self.assertEqual(self.uncached("zone_of"), {"zone_of": "pass"})
        (self.repo / "spool").rmdir()
        self.assertEqual(self.uncached("zone_of"), {"zone_of": "fail"})

    def test_a_new_module_that_hides_one_of_pythons_own_is_not_green(self) -> None:
        write(self, {"inspect.py": "def parcel(): pass\n"})
        self.assertEqual(self.uncached("Parcel"), {"Parcel": "error"})

    def test_a_failure_is_never_cached_and_a_revert_needs_no_run(self) -> None:
        self.edit("parcels/labels.py", ".upper()", ".lower()")
        for _ in range(2):
            [result] = verify(self, "label")
            self.assertEqual(result["status"], "fail")
            self.assertIn("test_a_label_has_three_lines", result["summary"])
        self.edit("parcels/labels.py", ".lower()", ".upper()")
        self.assertEqual(self.uncached(), {})

    def test_a_failure_whose_cause_is_outside_the_project_is_tried_again(self) -> None:
        check = f"    open({str(self.home / 'ready')!r}).close()\n"
        self.edit("parcels/pricing.py", "    return (cents", f"{check}    return (cents")
        self.assertEqual(self.uncached("with_vat"), {"with_vat": "fail"})
        (self.home / "ready").touch()
        self.assertEqual(self.uncached("with_vat"), {"with_vat": "pass"})

    def test_stale_bytecode_gives_no_pass(self) -> None:
        self.sh(PYTHON, "-m", "pytest")
        before = (self.repo / "parcels/labels.py").stat()
        self.edit("parcels/labels.py", "% 10", "% 11")
        os.utime(self.repo / "parcels/labels.py", ns=(before.st_atime_ns, before.st_mtime_ns))
        # pytest by itself is fooled.
        self.sh(PYTHON, "-m", "pytest")
        self.assertEqual(self.uncached("check_digit"), {"check_digit": "fail"})

    def test_a_syntax_error_in_an_unreached_function_is_not_green(self) -> None:
        sound = (self.repo / "parcels/labels.py").read_text()
        # Some of these pass the grammar, and only the compiler refuses them.
        for body in ["return (1 +", "break", "nonlocal a", "print(a=1, a=2)", "a = 1\n      b = 2", "print 'a'"]:
            with self.subTest(body):
                write(self, {"parcels/labels.py": f"{sound}\ndef unreached():\n    pass\n"})
                self.assertIn(verify(self, "check_digit")[0]["status"], GREEN)
                write(self, {"parcels/labels.py": f"{sound}\ndef unreached():\n    {body}\n"})
                self.assertNotIn(verify(self, "check_digit")[0]["status"], GREEN)

    def test_revoked_passes_run_again(self) -> None:
        self.lyx("contract", "revoke", "--all")
        self.assertEqual(self.uncached(), dict.fromkeys(NAMES, "pass"))


class Detours(Rig):
    def setUp(self) -> None:
        super().setUp()
        add_sample(self)
        add_detours(self)
        import_contracts(self)

    def test_a_break_is_seen_however_the_test_reaches_it(self) -> None:
        self.assertEqual([it for it in verify(self) if it["status"] != "pass"], [])
        for name in DETOURS:
            with self.subTest(name):
                self.assertIn(verify(self, name)[0]["status"], GREEN)
                write(self, detour(name, is_broken=True))
                self.assertNotIn(verify(self, name)[0]["status"], GREEN)
            write(self, detour(name))

    def test_no_pass_is_wrong_under_random_mutation(self) -> None:
        mutation, rounds = Mutation(self, OPTIONS.seed), OPTIONS.rounds
        mutation.play(rounds)
        print(f"\nseed {OPTIONS.seed}, {rounds} rounds: {dict(mutation.counts)}", file=sys.stderr)
        print(f"edits that broke a green contract: {dict(mutation.breaks)}", file=sys.stderr)
        if mutation.faults:
            self.fail("\n".join(mutation.faults))
        self.assertGreater(mutation.counts["cached-pass"], 20 * rounds)
        self.assertGreater(mutation.breaks.total(), rounds)
        self.assertNotIn(0, mutation.breaks.values(), "too few rounds for each kind of edit to break a test")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other arguments go to unittest.")
    parser.add_argument("--seed", type=int, help="of the mutation test")
    parser.add_argument("--rounds", type=int, metavar="N", help="of the mutation test")
    unittest.main(argv=[sys.argv[0], *parser.parse_known_args(namespace=OPTIONS)[1]], verbosity=2)
