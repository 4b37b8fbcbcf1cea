"""Contracts: `contract verify` and the packets of the sample project, beside plain pytest and hashloom."""

import functools
import json
import shutil
from pathlib import Path

from benchmarks.reads import SHARED
from benchmarks.results_table import Samples, alternate
from benchmarks.timed_project import Site
from harness.contracts_rig import HASHLOOM, NAMES, PYTHON, add_sample, import_contracts
from harness.rig import LYX

THEIR_PROGRAM = str(HASHLOOM / "bin/hashloom")
# Its command line has no `get`. These are the functions behind its MCP tools.
THEIR_PACKETS = """
import json, pathlib, sys
from hashloom import api, remote
root = pathlib.Path.cwd()
store = remote.build_store(root)
calls = [api.get_contract, lambda *it: api.get_dependents(*it, transitive=True), api.verify]
print(json.dumps([call(root, store, name) for name in sys.argv[1:] for call in calls]))
"""
# Both sides' replies are written out as hashloom writes its own for counting.
TOKENS = """
import json, sys, tiktoken
table = tiktoken.get_encoding("cl100k_base")
print(sum(len(table.encode(json.dumps(reply, ensure_ascii=False))) for reply in json.load(sys.stdin)))
"""


def sample() -> Site:
    """With the bytecode that a developer's own run of pytest leaves."""
    site = SHARED.enter_context(Site(files=1))
    add_sample(site)
    (site.repo / ".gitignore").write_text("__pycache__\n")
    site.sh(PYTHON, "-m", "pytest")
    return site


@functools.cache
def ours() -> Site:
    import_contracts(site := sample())
    return site


@functools.cache
def theirs() -> Site:
    return sample()


def verify(site: Site, expected: str) -> float:
    done = site.timed(*([LYX, "contract"] if site is ours() else [THEIR_PROGRAM]), "verify", *NAMES)
    site.assertEqual([it["status"] for it in done.reply()["results"]], [expected] * len(NAMES))
    return done.seconds


def our_cold() -> float:
    shutil.rmtree(Path(ours().lyx("fabric", "adopt")["hub"]) / "_local/contracts", ignore_errors=True)
    return verify(ours(), "pass")


def their_cold() -> float:
    shutil.rmtree(theirs().repo / ".hashloom", ignore_errors=True)
    for verb in ("init", "index"):
        theirs().sh(THEIR_PROGRAM, verb)
    return verify(theirs(), "pass")


def cold_beside_pytest(rounds: int) -> list[Samples]:
    return [Samples(*alternate(our_cold, lambda: ours().timed(PYTHON, "-m", "pytest", "-q").seconds, rounds))]


def cold_beside_hashloom(rounds: int) -> list[Samples]:
    return [Samples(*alternate(our_cold, their_cold, rounds))]


@functools.cache
def fill_caches() -> None:
    our_cold()
    their_cold()


def cached(rounds: int) -> list[Samples]:
    fill_caches()
    return [Samples(*alternate(lambda: verify(ours(), "cached-pass"), lambda: verify(theirs(), "cached-pass"), rounds))]


def packets(_rounds: int) -> list[Samples]:
    """By hashloom's method: of each contract its packet, its transitive dependents and a warm verify."""
    fill_caches()
    site = ours()
    calls = [["get"], ["dependents", "--transitive"], ["verify"]]
    our_replies = json.dumps([site.lyx("contract", *call, name) for name in NAMES for call in calls])
    their_replies = theirs().sh(PYTHON, "-c", THEIR_PACKETS, *NAMES)

    def tokens(replies: str) -> list[int]:
        site.assertEqual(replies.count('"cached-pass"'), len(NAMES))
        table = f"TIKTOKEN_CACHE_DIR={HASHLOOM / 'tiktoken'}"
        return [int(site.timed("env", table, PYTHON, "-c", TOKENS, stdin=replies).stdout)]

    return [Samples(tokens(our_replies), tokens(their_replies))]
