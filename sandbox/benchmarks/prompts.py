"""The size of each role's prompt, and how much of it a provider could cache from one task to the next."""

import json
import os
from pathlib import Path

from benchmarks.timed_project import Site, run_words

ROLES = {"discuss", "plan", "implement", "recover", "judge", "round"}
LINE = "{:<30}{:<11}{:>7}{:>29}"


def prompts_of(site: Site, slug: str) -> dict[tuple[str, str], bytes]:
    """By step and role, in running order."""
    reply = site.lyx(*run_words(slug, "loom", cards=2, stumbles=1))
    site.assert_landed(reply, cards=2)
    found = []
    for prompt in Path(reply["weft"]).glob("steps/*/*/prompt.md"):
        step = json.loads((prompt.parent.parent / "step.json").read_text())
        found.append((step["began"]["sequence"], step["id"], step["role"], prompt.read_bytes()))
    site.assertEqual([role for _, _, role, _ in sorted(found)], [call.role for call in site.calls(slug)])
    return {(name, role): text for _, name, role, text in sorted(found)}


def report() -> str:
    with Site() as site:
        site.adopt("headless")
        ours, theirs = prompts_of(site, "export"), prompts_of(site, "import")
        site.assertEqual(list(ours), list(theirs))
        site.assertEqual({role for _, role in ours}, ROLES)
    lines = [LINE.format("prompts", "role", "bytes", "same start in another task")]
    for step, text in ours.items():
        shared = len(os.path.commonprefix([text, theirs[step]]))
        lines.append(LINE.format(*step, len(text), f"{shared} ({shared / len(text):.0%})"))
    return "\n".join(lines)
